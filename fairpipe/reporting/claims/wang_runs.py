"""The contrasts of Wang et al.'s figures and text, which read sweeps, histories and probes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from fairpipe.evaluation.estimate import Estimate
from fairpipe.evaluation.scores import accuracy_estimate
from fairpipe.reporting.claims.contrasts import Contrast
from fairpipe.reporting.claims.ranges import PLATEAU, SMALLEST_EPSILON, paper_epsilon
from fairpipe.reporting.claims.sources import NotRun, RecordedScores, Score, change, lead
from fairpipe.reporting.labels import HEADLINE_SETTING
from fairpipe.reporting.results import GAP, Result
from fairpipe.reporting.selection import CUT

FROZEN_SETTING = "stereo-0.6"  # where the paper compares a frozen encoder with one that trains

_WORD = "perturb_word"
_NEAR = 4 / 3  # an ε within this factor of one of the paper's stands for it
_FLAT = 0.05
_BEST_SHARES = (1 / 3, 2 / 3)
_QUICK_EPOCHS, _LATE_GAIN = 2, 0.01


def trained_encoder_debiases_more(scores: RecordedScores) -> Iterator[Contrast]:
    terms = []
    for pair in _at_equal_epsilon(scores, "perturb_word_frozen", FROZEN_SETTING):
        trained, frozen = _falls(scores, GAP, pair)
        terms.append(change(_epsilon(pair[0]), trained - frozen))
    yield Contrast("Gap removed: trained minus frozen encoder", GAP, terms)


def trained_encoder_stays_accurate(scores: RecordedScores) -> Iterator[Contrast]:
    pair = _at_equal_epsilon(scores, "perturb_word_frozen", FROZEN_SETTING)[-1]
    if paper_epsilon(pair[0].first) < PLATEAU[1] / _NEAR:
        raise NotRun("The two encoders share no ε as large as the paper's largest.")
    trained, frozen = _falls(scores, "accuracy", pair)
    term = change(_epsilon(pair[0]), frozen - trained)
    yield Contrast("Accuracy lost: frozen minus trained encoder", "accuracy", [term])


def updated_head_debiases_more(scores: RecordedScores) -> Iterator[Contrast]:
    plain = scores.score(GAP, "finetuned", HEADLINE_SETTING)
    over_plain, over_static = [], []
    for pair in _at_equal_epsilon(scores, "perturb_word_static", HEADLINE_SETTING):
        updated, static = (Score.of(result, GAP) for result in pair)
        over_plain.append(lead(_epsilon(pair[0]), GAP, static, plain))
        over_static.append(lead(_epsilon(pair[0]), GAP, updated, static))
    name = "Gap: fine-tuned minus static head"
    yield Contrast(name, GAP, over_plain, tied="the static head and plain training")
    yield Contrast("Gap: static minus learning head", GAP, over_static, tied="the two heads")


def reduction_is_flat(scores: RecordedScores) -> Iterator[Contrast]:
    """The baseline's gap cancels, so this compares the gaps left at each two values of ε."""
    sizes = {result: paper_epsilon(result.first) for result in _sweep(scores)}
    inside = [result for result, size in sizes.items() if PLATEAU[0] <= size <= PLATEAU[1]]
    if len(inside) < 2:
        raise NotRun("There are not two values of ε in the paper's range.")
    spanned = sizes[inside[0]] <= PLATEAU[0] * _NEAR and sizes[inside[-1]] >= PLATEAU[1] / _NEAR
    lacking = "" if spanned else "The grid of ε does not reach both ends of the range."
    for first, second in permutations(inside, 2):
        term = change(HEADLINE_SETTING, Score.of(first, GAP) - Score.of(second, GAP))
        name = f"Gap: at {_epsilon(first)} minus at {_epsilon(second)}"
        yield Contrast(name, GAP, [term], -_FLAT, lacking=lacking)


def extremes_of_epsilon_hurt(scores: RecordedScores) -> Iterator[Contrast]:
    sweep = _sweep(scores)
    sizes = [paper_epsilon(result.first) for result in sweep]
    if len(sweep) < 3 or sizes[0] > SMALLEST_EPSILON * _NEAR or sizes[-1] < PLATEAU[1]:
        raise NotRun("The grid of ε does not reach the paper's smallest and largest values.")
    smallest, *inner, largest = sweep
    middle = min(inner, key=lambda result: abs(paper_epsilon(result.first) - PLATEAU[0]))
    for metric, extreme, name in (
        (GAP, smallest, f"Gap: at {_epsilon(smallest)} minus at {_epsilon(middle)}"),
        ("accuracy", largest, f"Accuracy: at {_epsilon(middle)} minus at {_epsilon(largest)}"),
    ):
        term = lead(HEADLINE_SETTING, metric, Score.of(middle, metric), Score.of(extreme, metric))
        yield Contrast(name, metric, [term], tied=f"{_epsilon(middle)} and {_epsilon(extreme)}")


def probe_accuracy(result: Result, probe: str) -> Estimate:
    """How often a probe recovers the group from the model's sentence vectors."""
    hits = [details["probe_hits"] for details in result.runs.details if "probe_hits" in details]
    if not hits:
        raise NotRun(f"{result.label} was not probed.")
    by_block = np.array([repeat[probe] for repeat in hits])
    return accuracy_estimate(by_block, np.array(hits[0]["rows"]), result.first.test_rows_key)


def probe_finds_less(scores: RecordedScores) -> Iterator[Contrast]:
    before, after = (
        Score(probe_accuracy(result, "linear"), (result,))
        for result in (scores.result(method, HEADLINE_SETTING) for method in ("finetuned", _WORD))
    )
    name = "A linear probe's accuracy: before minus after"
    yield Contrast(name, "accuracy", [change(HEADLINE_SETTING, before - after)])


def steadier_than_adversaries(scores: RecordedScores) -> Iterator[Contrast]:
    """Both on frozen features, where they share an encoder, rows, a trainer and epochs."""

    def swing(history: list[float]) -> float:
        if len(history) < 4:
            raise NotRun("There are no runs of four epochs or more.")
        return float(np.abs(np.diff(history[len(history) // 2 :])).mean())

    frozen = replace(scores, finetuned=False)
    adversarial, perturbed = (
        _over_histories(swing, frozen.result(method, HEADLINE_SETTING))
        for method in ("adv", "perturb_sentence")
    )
    name = "Mean move of dev macro-F1 between late epochs: ADV minus the perturbation"
    yield Contrast(name, "training", [change(HEADLINE_SETTING, adversarial - perturbed)])


def converges_quickly(scores: RecordedScores) -> Iterator[Contrast]:
    def late_change(history: list[dict[str, Any]]) -> float:
        early: list[float] = []
        late: list[float] = []
        for point in history:
            if point[GAP] is not None:
                dto = float(np.hypot(1 - point["macro_f1"], point[GAP]))
                (early if point["epoch"] <= _QUICK_EPOCHS else late).append(dto)
        if not (early and late):
            raise NotRun(f"There are no runs of more than {_QUICK_EPOCHS} epochs.")
        return min(late) - min(early)

    longer = scores.setting(HEADLINE_SETTING).result("perturb_word_long")
    effect = _over_histories(late_change, longer or scores.result(_WORD, HEADLINE_SETTING))
    name = f"Best dev DTO: after epoch {_QUICK_EPOCHS} minus until then"
    yield Contrast(name, "training", [change(HEADLINE_SETTING, effect)], -_LATE_GAIN)


def best_at_middling_share(scores: RecordedScores) -> Iterator[Contrast]:
    """In each repeat dev picks one ε inside the range and one outside it. Test compares the two."""
    chosen = scores.result(_WORD, HEADLINE_SETTING)
    grid = chosen.grid.assign(failed=chosen.grid.status != "ok")
    inside = grid.details.map(lambda details: details["epsilon_share"]).between(*_BEST_SHARES)
    if inside.all() or not inside.any():
        raise NotRun("There are not values of ε both inside and outside that range.")
    best_inside, best_outside = (
        Score.of(Result(chosen.setting, runs.drop_duplicates(CUT)), "dto")
        for side in (inside, ~inside)
        for runs in [grid[side].sort_values([*CUT, "failed", "dev_dto"], kind="stable")]
    )
    term = lead(HEADLINE_SETTING, "dto", best_inside, best_outside)
    yield Contrast("DTO: the best ε outside the range minus the best inside", "dto", [term])


def _sweep(
    scores: RecordedScores, method: str = _WORD, setting: str = HEADLINE_SETTING
) -> list[Result]:
    """By rising ε."""
    return list(scores.result(method, setting).setting.sweep(method, "epsilon").values())


def _epsilon(result: Result) -> str:
    return f"ε = {result.first.config['epsilon']:g}"


def _at_equal_epsilon(
    scores: RecordedScores, variant: str, setting: str
) -> list[tuple[Result, Result]]:
    """Results of the full method, each with the variant's."""
    full = {_epsilon(result): result for result in _sweep(scores, setting=setting)}
    shared = [result for result in _sweep(scores, variant, setting) if _epsilon(result) in full]
    if not shared:
        raise NotRun(f"{variant} shares no ε with the full method.")
    return [(full[_epsilon(result)], result) for result in shared]


def _falls(scores: RecordedScores, metric: str, pair: tuple[Result, Result]) -> list[Score]:
    """What the perturbation takes off the trained and the frozen encoder's own baseline."""
    return [
        scores.score(metric, baseline, FROZEN_SETTING) - Score.of(result, metric)
        for result, baseline in zip(pair, ("finetuned", "finetuned_frozen"), strict=True)
    ]


def _over_histories(measure: Callable[[Any], float], result: Result) -> Score:
    """A property of the training runs, whose only noise is that between repeats."""
    values = [measure(details.get("history", [])) for details in result.runs.details]
    if len(values) < 2:
        raise NotRun(f"There is only one repeat of {result.label}.")
    return Score(Estimate.from_repeats(values), (result,))
