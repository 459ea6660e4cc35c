"""Failures that a user can cure. Commands print these as one message, with no traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

BAD_INPUT = 2
INTERRUPTED = 130


class FairpipeError(ValueError):
    """The message names the cause and the cure."""


@contextmanager
def one_message() -> Iterator[None]:
    """Turn a curable failure into one line on stderr and an exit status."""
    try:
        yield
    except FairpipeError as error:
        print(f"fairpipe: error: {error}", file=sys.stderr)
        raise SystemExit(BAD_INPUT) from None
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"fairpipe: error: {where}{error.strerror or error}", file=sys.stderr)
        raise SystemExit(BAD_INPUT) from None
    except KeyboardInterrupt:
        print("fairpipe: interrupted; finished work is kept", file=sys.stderr)
        raise SystemExit(INTERRUPTED) from None
