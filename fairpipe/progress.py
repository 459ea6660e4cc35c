"""Progress and warnings. Both go to stderr, so that stdout holds results only."""

import sys

from tqdm import tqdm


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def progress_bar(description: str, total: float | None, unit: str) -> tqdm:
    """A bar with a projected time. Quick work shows none, and logs get a line every 30 s."""
    pause = 0.5 if sys.stderr.isatty() else 30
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
