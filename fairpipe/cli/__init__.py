"""The `fairpipe` command."""

import io
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from fairpipe.cli.parser import command_line_parser
from fairpipe.errors import FairpipeError, exit_on_user_error


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an old terminal may not encode every name
    with exit_on_user_error():
        options = command_line_parser().parse_args(arguments)
        options.command_line = _command_for_card(sys.argv[1:] if arguments is None else arguments)
        try:
            options.run(options)
        except MemoryError:
            raise FairpipeError("out of memory. Use fewer rows or a larger machine.") from None


def _command_for_card(arguments: Sequence[str]) -> str:
    """Format the command for the card. Absolute paths may contain a user name, so are shortened."""
    shown = []
    for argument in arguments:
        value = argument.rpartition("=")[2] if argument.startswith("--") else argument
        is_path = Path(value).is_absolute()
        shown.append(argument.removesuffix(value) + Path(value).name if is_path else argument)
    return os.fsencode(shlex.join(["fairpipe", *shown])).decode(errors="replace")
