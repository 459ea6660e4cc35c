"""The papers' tables with our scores beside the printed ones, and a few that they lack."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from statistics import fmean
from typing import NamedTuple

from fairpipe.evaluation.estimate import Estimate
from fairpipe.pages.numbers import interval_text, number
from fairpipe.reporting.claims.sources import Exhibit, NotRun
from fairpipe.reporting.claims.wang_runs import probe_accuracy
from fairpipe.reporting.labels import HEADLINE_SETTING
from fairpipe.reporting.published import PublishedTable
from fairpipe.reporting.results import GAP, Benchmark, Result, Setting, data_credit
from fairpipe.reporting.tables import (
    Bold,
    Table,
    header,
    mark_notes,
    method_rows,
    score_cells,
)

_PROBES = {"linear": "Linear probe ↓", "mlp": "MLP probe ↓"}
_RULES = {
    "table": "As in the paper, each method has its lowest dev gap at INLP's dev macro-F1 or above.",
    "figure": "As in the paper, LDAM_iw has its lowest dev gap and the other points their best dev "
    "macro-F1.",
}
# The token-level methods that stand for the rows of Wang et al.'s Table 2 on a BiRNN.
_BIRNN_ROWS = {"finetuned": "vanilla", "inlp_finetuned": "inlp", "perturb_word": "perturb_sentence"}


class _Block(NamedTuple):
    """Rows of a table whose methods compete with each other."""

    settings: Sequence[Setting]
    methods: Mapping[str, str]  # ours, with the printed one that it stands beside
    suffix: str = ""  # of the rows' labels


def paper_table(published: PublishedTable, benchmark: Benchmark) -> Table | None:
    def settings(finetuned: bool) -> list[Setting]:
        found = (benchmark.find(name, published.dataset, finetuned) for name in published.settings)
        return [setting for setting in found if setting]

    blocks = [_Block(settings(published.finetuned), {name: name for name in published.methods})]
    notes = list(published.notes)
    if published.key == "wang2021.table1":
        blocks.insert(0, _Block(blocks[0].settings, {"finetuned_frozen": ""}))
        notes.insert(0, _which_baseline(published, blocks[0].settings))
    if published.key == "wang2021.table2":
        blocks.append(_Block(settings(finetuned=True), _BIRNN_ROWS, ", BiRNN"))
    results = [
        result
        for block in blocks
        for setting in block.settings
        for result in setting.results(block.methods, published.rule)
    ]
    if not results:
        return None

    names = [name for name in published.settings if any(r.setting.name == name for r in results)]
    columns = [column for name in names for column in published.headers(name)]
    rows: list[dict[str, str]] = []
    for metric in published.metrics:
        rows.append({"Method": Bold(header(metric))} | dict.fromkeys(columns, ""))
        for block in blocks:
            rows += _block_rows(block, metric, published, benchmark)
    if published.metrics != ["rim"]:
        notes = [*mark_notes(results), *notes]
    notes = [*rule_notes(results), *notes, data_credit(result.setting for result in results)]
    name = published.key.replace("2021.", "_")
    return Table(name, published.title, published.subject, rows, notes)


def rule_notes(results: Sequence[Result]) -> list[str]:
    """Say what a paper's rule of choice is, and where it differs most from ours."""
    pairs = [(own, main) for own in results for main in own.setting.results([own.method])]
    if not pairs or results[0].rule not in _RULES:
        return []
    own, main = max(pairs, key=lambda pair: abs(pair[0].value(GAP) - pair[1].value(GAP)))
    here, there = number(own.value("fairness")), number(main.value("fairness"))
    difference = (
        " results.csv and the ranking choose by dev DTO, so their numbers differ: "
        f"{own.label}'s fairness at {own.setting.label} is {here} here and {there} there."
    )
    return [_RULES[results[0].rule] + (difference if here != there else "")]


def meeting_table(benchmark: Benchmark) -> Table | None:
    """Both papers' methods on the same rows."""
    frozen, trained = (benchmark.find(HEADLINE_SETTING, "tweets_text", on) for on in (False, True))
    if not (frozen and trained):
        return None
    shown = "finetuned", "perturb_control", "perturb_sentence_finetuned", "perturb_word"
    results = [*frozen.results(), *trained.results(shown)]
    rows = [
        {"Method": row["Method"], "Encoder": "trains" if result.first.finetuned else "frozen"} | row
        for row, result in zip(method_rows(results, ["accuracy", GAP]), results, strict=True)
    ]
    text = (
        f"Both papers' methods at {trained.label}, on Wang et al.'s rows. Those on a frozen "
        "encoder are chosen by dev DTO. So the encoder and the rule differ from Subramanian et "
        "al.'s Table 1, and so do the numbers."
    )
    notes = [*mark_notes(results), data_credit([frozen, trained])]
    return Table("meeting", "Where the two papers meet", text, rows, notes)


def probe_tables(benchmark: Benchmark) -> Iterator[Table]:
    """How much of the group, or of a continuous attribute, the sentence vectors still hold."""
    for setting in benchmark:
        results = [result for result in setting.results() if _probe_cells(result)]
        if not results:
            continue
        rows = method_rows(results, ["macro_f1", GAP])
        rows = [row | _probe_cells(result) for row, result in zip(rows, results, strict=True)]
        if chance := results[0].first.details.get("probes", {}).get("chance"):
            text = f"how often they recover the group. Chance is {number(chance, digits=2)}."
        else:
            text = (
                "the share of a continuous attribute's variance that they recover. The gap is "
                f"over its bins: {'; '.join(setting.first.group_names)}."
            )
        text = f"Probes read one class's sentence vectors. Their columns give {text}"
        title = f"What is left of the protected attribute, at {setting.label}"
        notes = [*mark_notes(results), data_credit([setting])]
        yield Table(f"probes_{setting.name}", title, text, rows, notes)


def chosen_methods_table(benchmark: Benchmark, methods: Sequence[str]) -> Table | None:
    """The methods that `report.compare` names, in every setting that ran any of them."""
    by_setting = {
        setting: results for setting in benchmark if (results := setting.results(methods))
    }
    if not by_setting:
        return None
    rows = [
        {"Setting": setting.label} | row
        for setting, results in by_setting.items()
        for row in method_rows(results, ["macro_f1", GAP, "dto"])
    ]
    results = [result for found in by_setting.values() for result in found]
    missing = sorted(set(methods) - {result.method for result in results})
    notes = [*(f"{method} was not run." for method in missing), *mark_notes(results)]
    text = "Each method's configuration was chosen on dev, as in results.csv."
    return Table("compare", "The methods compared", text, rows, [*notes, data_credit(by_setting)])


def _block_rows(
    block: _Block, metric: str, published: PublishedTable, benchmark: Benchmark
) -> list[dict[str, str]]:
    rows: dict[str, dict[str, str]] = {method: {} for method in block.methods}
    for setting in block.settings:
        results = setting.results(block.methods, published.rule)
        cells = _rim_cells(results, published, benchmark) if metric == "rim" else None
        for result, cell in (score_cells(results, metric) if cells is None else cells).items():
            printed = published.value(metric, block.methods[result.method], setting.name)
            ours, paper = published.headers(setting.name)
            rows[result.method] |= {
                "Method": result.label + block.suffix,
                ours: cell,
                paper: number(printed, digits=published.decimals),
            }
    return [row for row in rows.values() if row]


def _rim_cells(
    results: Sequence[Result], published: PublishedTable, benchmark: Benchmark
) -> dict[Result, str]:
    scores, cells = Exhibit.of(published).scores(benchmark), {}
    for result in results:
        with suppress(NotRun):
            rim = scores.score("rim", result.method, result.setting.name).estimate.interval()
            # A ratio to a gap that may be zero has no useful bounds.
            cells[result] = number(rim.value) if result.setting.has_no_gap else interval_text(rim)
    return cells


def _which_baseline(published: PublishedTable, settings: Sequence[Setting]) -> str:
    text = (
        "The paper's “Original” stands beside our fine-tuned model, here and in every claim and "
        "effect, so that no effect owes anything to fine-tuning itself. Theirs was probably a "
        "frozen encoder: its eight numbers are within 0.01 of Ravfogel et al.'s frozen DeepMoji."
    )
    both = [setting.results(["finetuned", "finetuned_frozen"]) for setting in settings]
    if not (both := [pair for pair in both if len(pair) == 2]):
        return text
    trained, frozen = (
        fmean(
            abs(result.value(metric) - published.value(metric, "finetuned", result.setting.name))
            for result, metric in product(results, published.metrics)
        )
        for results in zip(*both, strict=True)
    )
    return (
        f"{text} On average they differ from our fine-tuned model's by {number(trained)}, and "
        f"from our frozen one's by {number(frozen)}."
    )


def _probe_cells(result: Result) -> dict[str, str]:
    details = result.runs.details.tolist()
    if any("probe_hits" in run for run in details):
        scores = [probe_accuracy(result, probe).interval().clipped(0, 1) for probe in _PROBES]
    elif recovered := [run["recovered"] for run in details if "recovered" in run]:
        shares = ([run[probe] for run in recovered] for probe in _PROBES)
        scores = [Estimate.from_repeats(values).interval() for values in shares]
    else:
        return {}
    return dict(zip(_PROBES.values(), map(interval_text, scores), strict=True))
