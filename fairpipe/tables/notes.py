"""Telling the user what was assumed, merged or skipped."""

from collections.abc import Iterable

from fairpipe.progress import say


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"fairpipe: note: {note}")
