"""Failures that a user can fix. Commands print these as one message, with no traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

BAD_INPUT = 2
INTERRUPTED = 130


class FairpipeError(ValueError):
    """The message says what went wrong, and what to do about it."""


def first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".:")


@contextmanager
def as_user_error(problem: str, advice: str, *types: type[Exception]) -> Iterator[None]:
    """Turn errors of these types, or of any type if none is named, into a `FairpipeError`."""
    types = types or (Exception,)
    try:
        yield
    except types as error:
        raise FairpipeError(f"{problem}: {first_line(error)}. {advice}") from error


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Turn a failure that the user can fix into one line on stderr and an exit status."""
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
        print("fairpipe: interrupted", file=sys.stderr)
        raise SystemExit(INTERRUPTED) from None
