"""Methods ranked by mean DTO over the two-class settings, and `auto` against each of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fairpipe.evaluation.comparisons import mean_paired_difference, paired_difference
from fairpipe.evaluation.estimates import Interval, total
from fairpipe.reporting.boards import Board, Result
from fairpipe.reporting.document import Band, Cell, Row, Table
from fairpipe.reporting.labels import Caption, counted, method_family, ordered_methods
from fairpipe.reporting.tables import interval_cell, mark_notes, method_cell

CHALLENGER = "auto"


@dataclass(frozen=True)
class Duel:
    """The challenger against a rival, in the settings that both ran."""

    difference: Interval  # mean DTO, the challenger's minus the rival's
    won: list[str]  # settings where the challenger is significantly better
    lost: list[str]

    @property
    def verdict(self) -> str:
        if self.difference.high < 0:
            return "better"
        return "worse" if self.difference.low > 0 else "undecided"


@dataclass(frozen=True)
class Standing:
    method: str
    results: list[Result]
    dto: Interval
    duel: Duel | None


@dataclass(frozen=True)
class Ranking:
    split: str
    boards: list[Board]
    standings: list[Standing]  # by rising mean DTO

    @property
    def complete(self) -> list[Standing]:
        """Only the means of methods that ran in every setting can be compared."""
        return [each for each in self.standings if len(each.results) == len(self.boards)]


def rank(boards: Sequence[Board], split: str = "test") -> Ranking:
    ranked = [
        board
        for board in boards
        if len(board.source.class_names) == 2
        and not board.source.finetuned
        and any(_counts(result, split) for result in board.results.values())
    ]
    standings = []
    for method in ordered_methods(name for board in ranked for name in board.results):
        found = [board.results.get(method) for board in ranked]
        if results := [result for result in found if result and _counts(result, split)]:
            terms = [each.scored(split).estimates["dto"] * (1 / len(results)) for each in results]
            mean = total(terms).clipped(0, math.sqrt(2))
            standings.append(Standing(method, results, mean, _duel(results, split)))
    return Ranking(split, ranked, sorted(standings, key=lambda standing: standing.dto.value))


def ranking_table(ranking: Ranking) -> Table:
    duels = any(standing.duel for standing in ranking.standings)
    header: list[str | tuple[str, str]] = ["Method", "Kind", "Runs a setting", "Mean DTO ↓"]
    if duels:
        columns = ("Difference", "Verdict", "Better in", "Worse in")
        header += [(f"{CHALLENGER} against it", column) for column in columns]
    complete = ranking.complete
    rows: list[Row | Band] = [_row(standing, duels) for standing in complete]
    for standing in ranking.standings:
        if standing not in complete:
            settings = ", ".join(result.board.setting for result in standing.results)
            rows += [Band(f"Only in {settings}"), _row(standing, duels)]

    on_test = ranking.split == "test"
    title = f"Mean DTO over {counted(len(ranking.boards), 'two-class setting')}"
    text = (
        "DTO is the distance to a macro-F1 of 1 with no gap. Every method was chosen by its lowest "
        "DTO on dev, then scored on "
        + ("test." if on_test else "a test pool with equal rows in every class and group.")
    )
    notes = ["Intervals are 95%, over test rows and seeds.", *mark_notes(rows)]
    if duels:
        notes[0] += (
            f" A negative difference favours {CHALLENGER}. “Better in” and “Worse in” count the "
            "settings whose own paired interval excludes zero, with no allowance for their number."
        )
    sources = [board.source for board in ranking.boards]
    caption = Caption(title if on_test else f"{title}, on the balanced pool", text, sources)
    return Table(header, rows, caption.text, notes, "ranking" if on_test else "ranking_pool")


def _counts(result: Result, split: str) -> bool:
    return result.has(split) and not math.isnan(result.mean("dto", split))


def _duel(rivals: Sequence[Result], split: str) -> Duel | None:
    pairs = {
        rival.board.setting: (challenger.scored(split), rival.scored(split))
        for rival in rivals
        if (challenger := rival.board.results.get(CHALLENGER))
        and challenger is not rival
        and _counts(challenger, split)
    }
    if not pairs:
        return None
    differences = {setting: paired_difference(*pair, "dto") for setting, pair in pairs.items()}
    return Duel(
        mean_paired_difference(list(pairs.values()), "dto"),
        won=[setting for setting, difference in differences.items() if difference.high < 0],
        lost=[setting for setting, difference in differences.items() if difference.low > 0],
    )


def _row(standing: Standing, duels: bool) -> Row:
    fewest, *_, most = sorted([result.searched for result in standing.results] * 2)
    row = [
        method_cell(standing.method, failed=any(each.failures for each in standing.results)),
        Cell(method_family(standing.method).kind),
        Cell(most, note="" if fewest == most else f"at least {fewest}"),
        interval_cell(standing.dto),
    ]
    if duel := standing.duel:
        lost = Cell(len(duel.lost), note=", ".join(duel.lost))
        return [
            *row,
            interval_cell(duel.difference, signed=True),
            duel.verdict,
            len(duel.won),
            lost,
        ]
    return [*row, *[""] * 4 * duels]
