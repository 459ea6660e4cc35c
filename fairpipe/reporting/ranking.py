"""The ranking of methods by DTO, each corpus counting once, and notes on `auto`'s rank."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean

import pandas as pd

from fairpipe.evaluation.estimate import Estimate, Interval, mean
from fairpipe.pages.numbers import interval_text, number
from fairpipe.reporting.labels import and_list, counted
from fairpipe.reporting.results import Setting, source_note
from fairpipe.reporting.tables import Bold, ReportTable

AUTO = "auto"

Corpora = Mapping[str, Sequence[Setting]]


class Ranking:
    """Ranks the methods over the settings that have a frozen encoder and a measurable gap."""

    def __init__(self, settings: Iterable[Setting]) -> None:
        self.settings = [
            setting
            for setting in settings
            if not (setting.first.finetuned or math.isnan(setting.results()[0].value("dto")))
        ]
        self.corpora: dict[str, list[Setting]] = {}
        for setting in self.settings:
            self.corpora.setdefault(setting.first.corpus, []).append(setting)
        self.labels = {
            result.method: result.label
            for setting in self.settings
            for result in setting.results()
            # Leave out the variants of `auto`.
            if result.method == AUTO or not result.method.startswith(f"{AUTO}_")
        }
        dto = {
            method: {corpus: _dto(settings, method) for corpus, settings in ran_on.items()}
            for method in self.labels
            if (ran_on := self._ran_on(method))
        }
        # Those that ran on the most corpora come first.
        ranked = sorted(dto, key=lambda method: (-len(dto[method]), fmean(dto[method].values())))
        self.dto = pd.DataFrame([dto[method] for method in ranked], ranked)  # [method, corpus]
        self.leads = {
            rival: _lead(shared, rival)
            for rival in ranked
            if rival != AUTO and (shared := self._ran_on(rival, AUTO))
        }

    def table(self) -> ReportTable | None:
        if len(self.dto) < 2:
            return None
        rows = []
        for method in self.dto.index:
            row = {"Method": self.labels[method], "Mean DTO ↓": "–"}
            if len(self._ran_on(method)) == len(self.corpora):
                row["Mean DTO ↓"] = interval_text(self._mean_dto(method))
            if self.leads:
                lead = self.leads.get(method)
                row[f"{AUTO}'s lead"] = interval_text(lead, signed=True) if lead else "–"
            for corpus, column in self.dto.items():
                text = number(column[method])
                row[str(corpus)] = Bold(text) if method == column.idxmin() else text
            rows.append(row)
        caption = (
            "Each corpus counts once, as the mean of its settings, and its lowest DTO is bold. A "
            "method has a score only where it ran on all of them. A lead is a paired difference "
            "over the corpora that both methods ran on."
        )
        rule = (
            "Each method has its lowest dev DTO, so its numbers differ from those in Subramanian "
            "et al.'s tables and figures, which follow that paper's rules of choice. A method that "
            "cross-validates is taken at the model that fit would save."
        )
        notes = [rule, source_note(self.settings)]
        return ReportTable("ranking", "All methods on all corpora", caption, rows, notes)

    def findings(self) -> dict[str, str]:
        """A few sentences on how `auto` compares with the other methods, by heading."""
        if not self.leads:
            return {}
        auto_results = (result for setting in self.settings for result in setting.results([AUTO]))
        if any(result.is_single_run for result in auto_results):
            return {"Too few repeats.": "A single repeat cannot show that one method leads."}
        findings = {
            "Overall.": self._overall(),
            "Where it loses.": self._losses(),
            "On balanced test rows.": self._on_balanced_rows(),
            "What it has that its rivals lack.": self._advantages(),
        }
        return {heading: text for heading, text in findings.items() if text}

    def _overall(self) -> str:
        text = f"With each corpus counting once, {self._summarise_leads(self.leads)}"
        largest = max(self.corpora, key=lambda corpus: len(self.corpora[corpus]))
        if (size := len(self.corpora[largest])) > 1:
            text += f" Of the {len(self.settings)} settings, {size} are one corpus, {largest}."
        return text

    def _losses(self) -> str:
        losses = []
        for setting in self.settings:
            rivals = setting.results(self.leads) if setting.results([AUTO]) else []
            leads = {rival.label: _lead({"": [setting]}, rival.method) for rival in rivals}
            if better := [rival for rival in leads if leads[rival].high < 0]:
                best = min(better, key=lambda rival: leads[rival].value)
                count, loss = counted(len(better), "rival"), number(-leads[best].value)
                losses.append(f"{setting.label} ({count}; {best} by {loss})")
        winners = {corpus: str(self.dto[corpus].idxmin()) for corpus in self._ran_on(AUTO)}
        lower = [f"{name} ({self.labels[best]})" for name, best in winners.items() if best != AUTO]
        return (
            f"Corpora on which another method has a lower DTO: {', '.join(lower) or 'none'}. "
            f"Settings in which a rival is shown to be better: {', '.join(losses) or 'none'}."
        )

    def _on_balanced_rows(self) -> str:
        leads = {}
        for rival in self.leads:
            skewed = {
                corpus: subset
                for corpus, settings in self._ran_on(rival, AUTO).items()
                if (subset := [setting for setting in settings if setting.first.drawn is not None])
            }
            if skewed:
                leads[rival] = _lead(skewed, rival, on_pool=True)
        if not leads:
            return ""
        return (
            "Where a setting skews its test rows, the same models can be scored without that skew, "
            f"which for the tweets means balanced rows. There {self._summarise_leads(leads)}"
        )

    def _advantages(self) -> str:
        corpora: dict[str, list[str]] = {}
        for corpus, settings in self._ran_on(AUTO).items():
            runs = [run for at in settings for run in at.chosen["main"][AUTO].runs.details]
            if models := sorted({name for run in runs for name in run.get("base_models", [])}):
                corpora.setdefault(and_list(models), []).append(corpus)
        blends = "; ".join(f"{models} on {and_list(names)}" for models, names in corpora.items())
        if not corpora:
            return ""
        return (
            "Each rival is one linear model or small network, so part of any lead may come from "
            f"the model and not from the treatment of the gap. {AUTO} blends cross-validated "
            f"models: {blends}. It also uses the dev rows for more than choosing: it learns from "
            "them, or aims at their shares of each class and group."
        )

    def _summarise_leads(self, leads: Mapping[str, Interval]) -> str:
        closest = min(leads, key=lambda rival: leads[rival].value)
        rest = [self.labels[rival] for rival, lead in leads.items() if not lead.low > 0]
        text = (
            f"{AUTO} is shown to lead {len(leads) - len(rest)} of {counted(len(leads), 'method')}"
        )
        if rest:
            text += f", but not {and_list(rest)}"
        smallest = interval_text(leads[closest], signed=True)
        return f"{text}. Its smallest lead in DTO is {smallest}, over {self.labels[closest]}."

    def _ran_on(self, *methods: str) -> Corpora:
        """The corpora in all of whose settings these methods ran."""
        return {
            corpus: settings
            for corpus, settings in self.corpora.items()
            if all(len(setting.results(methods)) == len(methods) for setting in settings)
        }

    def _mean_dto(self, method: str) -> Interval:
        return _mean(self.corpora, lambda setting: setting.chosen["main"][method].estimate("dto"))


def _dto(settings: Sequence[Setting], method: str) -> float:
    return fmean(setting.chosen["main"][method].value("dto") for setting in settings)


def _lead(corpora: Corpora, rival: str, on_pool: bool = False) -> Interval:
    """The rival's mean DTO minus `auto`'s."""

    def in_setting(setting: Setting) -> Estimate:
        results = setting.results([rival, AUTO])
        theirs, ours = (each.scored_on_pool if on_pool else each.scored for each in results)
        return theirs.estimate("dto") - ours.estimate("dto")

    return _mean(corpora, in_setting)


def _mean(corpora: Corpora, measure: Callable[[Setting], Estimate]) -> Interval:
    by_corpus = [[measure(setting) for setting in settings] for settings in corpora.values()]
    return mean(by_corpus, by_corpus=True).interval()
