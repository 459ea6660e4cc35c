"""Methods ranked by DTO with each corpus counting once, and what `auto`'s place rests on."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from fairpipe.evaluation.estimate import Estimate, Interval, mean
from fairpipe.pages.numbers import interval_text, number
from fairpipe.reporting.labels import counted, listed
from fairpipe.reporting.results import Benchmark, Result, Setting, data_credit
from fairpipe.reporting.tables import Bold, Table

OURS = "auto"

ByCorpus = Mapping[str, Sequence[Result]]  # a method's result in every setting of some corpora


@dataclass(frozen=True)
class Ranking:
    corpora: Mapping[str, Sequence[Setting]]

    @classmethod
    def of(cls, benchmark: Benchmark) -> "Ranking":
        """Over the settings with a frozen encoder and a gap that can be measured."""
        corpora: dict[str, list[Setting]] = {}
        for setting in benchmark:
            if not (setting.first.finetuned or math.isnan(setting.results()[0].value("dto"))):
                corpora.setdefault(setting.first.corpus, []).append(setting)
        return cls(corpora)

    @cached_property
    def methods(self) -> dict[str, ByCorpus]:
        """Those that ran on every corpus by rising mean DTO, and then the others."""
        found: dict[str, dict[str, list[Result]]] = {}
        for corpus, settings in self.corpora.items():
            for method in [OURS, *(rival.method for rival in _rivals(settings[0]))]:
                results = [result for setting in settings for result in setting.results([method])]
                if len(results) == len(settings):
                    found.setdefault(method, {})[corpus] = results

        def place(method: str) -> tuple[int, float]:
            return -len(found[method]), fmean(map(_mean_dto, found[method].values()))

        return {method: found[method] for method in sorted(found, key=place)}

    @property
    def table(self) -> Table | None:
        if len(self.methods) < 2:
            return None
        lowest = {
            corpus: min(_mean_dto(runs[corpus]) for runs in self.methods.values() if corpus in runs)
            for corpus in self.corpora
            if any(corpus in runs for runs in self.methods.values())
        }
        rows = []
        for method, results in self.methods.items():
            row = {"Method": self._label(method), "Mean DTO ↓": "–"}
            if len(results) == len(self.corpora):
                row["Mean DTO ↓"] = interval_text(_over_corpora(results, _dto))
            if OURS in self.methods:
                lead = self._lead_over(method)
                row[f"{OURS}'s lead"] = interval_text(lead, signed=True) if lead else "–"
            for corpus, best in lowest.items():
                dto = _mean_dto(results[corpus]) if corpus in results else math.nan
                row[corpus] = Bold(number(dto)) if dto == best else number(dto)
            rows.append(row)
        text = (
            "Each corpus counts once, as the mean of its settings, and its lowest DTO is bold. A "
            "method has a score only where it ran on all of them. A lead is a paired difference "
            "over the corpora that both methods ran on."
        )
        notes = [
            "Each method has its lowest dev DTO, so its numbers differ from those in Subramanian "
            "et al.'s tables and figures, which follow that paper's rules of choice. A method that "
            "cross-validates is taken at the model that fit would save.",
            data_credit(setting for settings in self.corpora.values() for setting in settings),
        ]
        return Table("ranking", "All methods on all corpora", text, rows, notes)

    def findings(self) -> Iterator[tuple[str, str]]:
        """What `auto`'s place rests on: a heading and a few sentences for each point."""
        rivals = list(self._shared_with_ours())
        if not rivals:
            return
        yield "Overall.", self._overall(rivals)
        yield "Where it loses.", self._losses()
        if on_pool := self._on_balanced_rows():
            yield "On balanced test rows.", on_pool
        if advantages := self._advantages():
            yield "What it has that its rivals lack.", advantages

    def _overall(self, rivals: Sequence[str]) -> str:
        leads = {method: lead for method in rivals if (lead := self._lead_over(method))}
        nearest = min(leads, key=lambda method: (-len(self.methods[method]), leads[method].value))
        ahead = sum(lead.low > 0 for lead in leads.values())
        behind = sum(lead.high < 0 for lead in leads.values())
        text = (
            f"With each corpus counting once, {OURS} is shown to be ahead of {ahead} of "
            f"{counted(len(leads), 'method')} and behind {behind or 'none'}. Its lead over its "
            f"strongest rival, {self._label(nearest)}, is "
            f"{interval_text(leads[nearest], signed=True)} of DTO."
        )
        sizes = Counter({corpus: len(settings) for corpus, settings in self.corpora.items()})
        [(largest, size)] = sizes.most_common(1)
        if size > 1:
            text += f" Of the {sizes.total()} settings, {size} are one corpus, {largest}."
        return text

    def _losses(self) -> str:
        own = self.methods[OURS]
        lower, shown = [], []
        for corpus, results in own.items():
            ran = {name: runs[corpus] for name, runs in self.methods.items() if corpus in runs}
            if (best := min(ran, key=lambda name: _mean_dto(ran[name]))) != OURS:
                lead = _over_corpora({corpus: ran[best]}, _lead)
                lower.append(f"{corpus} ({self._label(best)}, {_behind(lead)})")
            for result in results:
                leads = {rival: _lead(rival).interval() for rival in _rivals(result.setting)}
                if better := [rival for rival, lead in leads.items() if lead.high < 0]:
                    rival = min(better, key=lambda rival: leads[rival].value)
                    others = f", and {len(better) - 1} more" * (len(better) > 1)
                    place = result.setting.label
                    shown.append(f"{place} ({rival.label}, {_behind(leads[rival])}{others})")
        on_corpora = "No method has a lower mean DTO on any corpus."
        in_settings = "In no single setting is a rival shown to be better."
        if lower:
            on_corpora = f"Another method has a lower DTO on {listed(lower)}."
        if shown:
            in_settings = f"In single settings, a rival is shown to be better at {listed(shown)}."
        return f"{on_corpora} {in_settings}"

    def _on_balanced_rows(self) -> str:
        """The skewed settings' models, scored on equally many rows of each class and group."""
        leads = {}
        for method, results in self._shared_with_ours().items():
            skewed = {
                corpus: on_pool
                for corpus, found in results.items()
                if (on_pool := [result for result in found if result.scored_on_pool])
            }
            if skewed:
                leads[method] = _over_corpora(skewed, _lead_on_pool)
        if not leads:
            return ""
        nearest = min(leads, key=lambda method: leads[method].value)
        level = [self._label(method) for method, lead in leads.items() if not lead.low > 0]
        standing = f"is not shown to lead {listed(level)}" if level else "leads every method"
        return (
            "Where a setting skews its test rows, the same models can be scored on balanced ones. "
            f"There {OURS} {standing}. Its lead over {self._label(nearest)} is "
            f"{interval_text(leads[nearest], signed=True)}."
        )

    def _advantages(self) -> str:
        corpora: dict[str, list[str]] = {}
        for corpus, results in self.methods[OURS].items():
            runs = (details for result in results for details in result.runs.details)
            if models := sorted({name for run in runs for name in run.get("base_models", [])}):
                corpora.setdefault(listed(models), []).append(corpus)
        if not corpora:
            return ""
        blends = "; ".join(f"{models} on {listed(names)}" for models, names in corpora.items())
        return (
            "Each rival is one linear model or small network, so part of any lead may come from "
            f"the model and not from the treatment of the gap. {OURS} blends cross-validated "
            f"models: {blends}."
        )

    def _shared_with_ours(self) -> dict[str, ByCorpus]:
        own = self.methods.get(OURS, {})
        return {
            method: shared
            for method, results in self.methods.items()
            if method != OURS and (shared := {key: results[key] for key in results if key in own})
        }

    def _lead_over(self, method: str) -> Interval | None:
        shared = self._shared_with_ours().get(method)
        return _over_corpora(shared, _lead) if shared else None

    def _label(self, method: str) -> str:
        return next(iter(self.methods[method].values()))[0].label


def _rivals(setting: Setting) -> list[Result]:
    """Variants of our own method are no rivals."""
    return [result for result in setting.results() if result.first.family != "ours"]


def _mean_dto(results: Sequence[Result]) -> float:
    return fmean(result.value("dto") for result in results)


def _over_corpora(results: ByCorpus, measure: Callable[[Result], Estimate]) -> Interval:
    corpora = [[measure(result) for result in found] for found in results.values()]
    return mean(corpora, by_corpus=True).interval()


def _dto(result: Result) -> Estimate:
    return result.estimate("dto")


def _lead(rival: Result) -> Estimate:
    [own] = rival.setting.results([OURS])
    return _dto(rival) - _dto(own)


def _lead_on_pool(rival: Result) -> Estimate:
    [own] = rival.setting.results([OURS])
    assert rival.scored_on_pool and own.scored_on_pool
    return rival.scored_on_pool.estimate("dto") - own.scored_on_pool.estimate("dto")


def _behind(lead: Interval) -> str:
    return f"by {interval_text(Interval(-lead.value, -lead.high, -lead.low))}"
