"""The work of the stage `results` that runs in a second process, which must import it by name."""

from collections.abc import Sequence
from pathlib import Path

from fairpipe.records import CONFIGURED, KINDS, REPEAT, RecordFolder


def write_page(records: RecordFolder, folder: Path, compare: Sequence[str]) -> None:
    from fairpipe.reporting.report import write_report  # only this process needs matplotlib

    write_report(records.read(KINDS if CONFIGURED in compare else [REPEAT]), folder, compare)
