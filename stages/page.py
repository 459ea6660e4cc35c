"""Write the front page in a second process while this one scores the methods."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from fairpipe.records import REPEAT, RecordFolder
from fairpipe.reporting.score_files import grid_search_scores


def write_page_and_score(records: RecordFolder, folder: Path) -> dict[str, Any]:
    with ProcessPoolExecutor(1, get_context("spawn")) as other_core:
        page = other_core.submit(_write_page, records, folder)
        scores = grid_search_scores(records.read([REPEAT]))
        page.result()
    return scores


def _write_page(records: RecordFolder, folder: Path) -> None:
    from fairpipe.reporting.report import write_report  # only this process needs matplotlib

    write_report(records.read([REPEAT]), folder)
