"""Progress and warnings. Both go to stderr, so that stdout holds results only."""

import sys
import time
from collections.abc import Callable

from tqdm import tqdm

_LOG_PAUSE = 30  # seconds


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def throttled_say() -> Callable[[str], None]:
    """A `say` that prints at most every 30 s. Several processes can share it, unlike a bar."""
    last = time.monotonic()

    def say_if_due(message: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _LOG_PAUSE:
            last = time.monotonic()
            say(message)

    return say_if_due


def progress_bar(description: str, total: float | None, unit: str) -> tqdm:
    """A bar with a time estimate. It is hidden for quick work, and updates a log every 30 s."""
    pause = 0.5 if sys.stderr.isatty() else _LOG_PAUSE
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        unit_scale=unit == "B",
        mininterval=pause,
        maxinterval=2 * pause,
        delay=min(pause, 5),
        smoothing=0,
        file=sys.stderr,
    )
