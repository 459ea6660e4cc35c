"""The tables and figures of Wang et al. 2021, and two tables that the paper lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fairpipe.evaluation.comparisons import Scored, paired_difference
from fairpipe.evaluation.records import Run
from fairpipe.reporting.boards import Board, Result, pick
from fairpipe.reporting.claims.evidence import Ours
from fairpipe.reporting.document import Cell, Row, Table, number
from fairpipe.reporting.exhibits import Exhibit
from fairpipe.reporting.figures.chart import Chart
from fairpipe.reporting.figures.perturbation import projection_panel, sweep_panels, sweep_runs
from fairpipe.reporting.labels import HEADLINE_SETTING, STEREO, Caption, listed, method_label
from fairpipe.reporting.published import published_tables, recomputed_rim
from fairpipe.reporting.tables import (
    beside_published,
    interval_cell,
    method_cell,
    methods_table,
    paired_header,
    published_cell,
    result_marks,
    result_notes,
)

_RULE = "ε and the checkpoint were chosen on dev; “fine-tuned” is the paper's “Original”."
_LEAKED = (
    "In the authors' released configurations, the perturbation at stereo-0.5 is sentence-level and "
    "reads the test rows' groups. Ours never reads them."
)
_PROBES = {"linear": "Linear probe", "mlp": "MLP probe"}


def tweets(boards: Sequence[Board]) -> Iterator[Exhibit]:
    trained = pick(boards, "tweets_text", STEREO, finetuned=True)
    text = f"Sentiment under rising stereotyping, with the encoder trained. {_RULE}"
    yield from _table(1, text, trained, also=["perturb_control"], notes=[_LEAKED])
    yield from _table(3, f"Where the perturbation is added. {_RULE}", trained)
    text = f"The entropy objective against the word perturbation's cross-entropy. {_RULE}"
    yield from _table(4, text, trained, notes=[_LEAKED])
    yield from _rim_table(trained)
    for board in trained:
        if board.setting == "stereo-0.6":
            yield from _sweep(3, "A frozen encoder against a trained one.", board, "word_frozen")
        if board.setting == HEADLINE_SETTING:
            text = "A static group head against one that keeps learning."
            yield from _sweep(4, text, board, "word_static")
            text = (
                "The size of the perturbation. The paper removes 0.275 to 0.325 of the gap at any "
                "absolute ε from 0.7 to 6.6."
            )
            yield from _sweep(5, text, board, "word", also=["perturb_noise"])
            yield from _representations(board)
            yield from _meeting(pick(boards, "tweets_text", [board.setting]), board)


def biographies(boards: Sequence[Board]) -> Iterator[Exhibit]:
    found = pick(boards, "professions_static", ["professions-static"])
    found += pick(boards, "professions", ["professions"])
    text = (
        "Professions from static word vectors (FastText in the paper) and from a contextual "
        "encoder (BERT in the paper). Configurations were chosen by the lowest DTO on dev."
    )
    yield from _table(2, text, found, also=["configured"])
    for dataset in ("professions_static", "professions"):
        for board in pick(boards, dataset, [dataset.replace("_", "-")], finetuned=True):
            text = "The same task with a trained encoder, as the paper's text describes it."
            title = Caption("Table 2, trained encoder", text, [board.source])
            results = {board.setting: list(board.results.values())}
            yield methods_table(f"table2_trained_{dataset}", title, results)


def _table(
    index: int,
    text: str,
    boards: Sequence[Board],
    also: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Iterator[Table]:
    published = published_tables()[f"wang_{index}"]
    methods = [*published.methods, *also]
    columns = {board: board.under("main", methods) for board in boards}
    if any(columns.values()):
        title = Caption(published.title, text, [board.source for board in boards])
        metrics = ("accuracy", "gap_rms")
        yield beside_published(f"table{index}", title, published, columns, methods, metrics, notes)


def _rim_table(boards: Sequence[Board]) -> Iterator[Table]:
    published = published_tables()["wang_5"]
    rows, results = [], []
    for method in published.methods:
        row = [method_cell(method)]
        for board in boards:
            ours = Cell(None)
            if {"finetuned", method} <= board.results.keys():
                results.append(board.results[method])
                ours = _rim_cell(board.results["finetuned"], results[-1])
            printed = published_cell(published.value(method, board.setting, "rim"), 3)
            if (recomputed := number(recomputed_rim(method, board.setting))) != printed.text:
                printed = replace(printed, note=f"({recomputed})")
            row += [ours, printed]
        rows.append(row)
    if not results:
        return
    text = (
        "Relative improvement (RIM) over the fine-tuned model: the relative gain in accuracy plus "
        "the relative fall in the gap. Higher is better."
    )
    notes = [
        "With 95% intervals, except where the fine-tuned model's gap may be zero: a ratio to it "
        "is then unbounded. In parentheses: what follows from the paper's own Table 1.",
        *result_notes(results, rows),
    ]
    title = Caption(published.title, text, [board.source for board in boards])
    yield Table(paired_header(boards), rows, title.text, notes, "table5")


def _rim_cell(before: Result, after: Result) -> Cell:
    board = after.board
    rim = Ours([board], board.source.dataset, "main").estimate("rim", after.method, board.setting)
    gap = before.interval("gap_rms")
    cell = interval_cell(rim.interval()) if gap.low > 0 else Cell(rim.value if gap.value else None)
    return replace(cell, marks=result_marks(after))


def _sweep(
    index: int, text: str, board: Board, variant: str, also: Sequence[str] = ()
) -> Iterator[Chart]:
    if not board.baseline or not sweep_runs(board, f"perturb_{variant}"):
        return
    methods = list(dict.fromkeys(["perturb_word", f"perturb_{variant}", *also]))
    text += (
        f" Test scores at {board.setting} with the first seed, each at the checkpoint that dev "
        "chose. Bars are 95% intervals over test rows."
    )
    yield Chart(
        f"figure{index}",
        Caption(f"Wang et al. 2021, Figure {index}", text, [board.source]),
        f"Gap removed and accuracy against ε for {listed(map(method_label, methods))}",
        sweep_panels(board, methods, board.baseline.runs[0]),
        panel_inches=(3.2, 2.4),
    )


def _representations(board: Board) -> Iterator[Exhibit]:
    runs = [
        result.runs[0] for result in board.under("main", ["finetuned", "perturb_word"]).values()
    ]
    if projected := [run for run in runs if "tsne" in run.arrays]:
        text = (
            f"t-SNE of one class's sentence vectors at {board.setting}, by group. A projection "
            "can only suggest; the probes measure."
        )
        yield Chart(
            "figure6",
            Caption("Wang et al. 2021, Figure 6", text, [board.source]),
            "Two-dimensional projections of the sentence vectors, coloured by group",
            [projection_panel(run, board.source.group_names) for run in projected],
            panel_inches=(3.0, 2.8),
        )
    if probed := [run for run in runs if "probes" in run.details]:
        yield _probes_table(board, probed)


def _probes_table(board: Board, runs: Sequence[Run]) -> Table:
    scored = [
        [Scored.from_hits(run.arrays[f"probe_hits_{probe}"][None], "probe") for probe in _PROBES]
        for run in runs
    ]
    rows: list[Row] = [
        [method_cell(run.method), *(interval_cell(each.intervals["accuracy"]) for each in probes)]
        for run, probes in zip(runs, scored, strict=True)
    ]
    rows.append(["chance", *[runs[0].details["probes"]["chance"]] * len(_PROBES)])
    if len(runs) == 2:
        changes = [paired_difference(b, a, "accuracy") for a, b in zip(*scored, strict=True)]
        rows.append(["change, paired", *(interval_cell(each, signed=True) for each in changes)])
    text = (
        f"Held-out accuracy of probes that recover the group from one class's vectors at "
        f"{board.setting}, with the first seed and 95% intervals. Nearer to chance is better."
    )
    title = Caption("How much of the group is left", text, [board.source])
    return Table(["Model", *_PROBES.values()], rows, title.text, name="probes")


def _meeting(frozen: Sequence[Board], trained: Board) -> Iterator[Table]:
    if not frozen or not frozen[0].results:
        return
    methods = ("finetuned", "perturb_sentence", "perturb_word")
    bands = {
        "Encoder frozen": list(frozen[0].results.values()),
        "Encoder trained": list(trained.under("main", methods).values()),
    }
    # A label is the model, then how it is used in brackets.
    alike = len({board.source.encoder.split(" (")[0] for board in (frozen[0], trained)}) == 1
    text = f"Both papers' methods at {trained.setting}, on the same rows" + (
        " and encoder." if alike else ". The frozen and the trained encoder differ."
    )
    title = Caption("Where the two papers meet", text, [frozen[0].source, trained.source])
    yield methods_table("meeting", title, {name: band for name, band in bands.items() if band})
