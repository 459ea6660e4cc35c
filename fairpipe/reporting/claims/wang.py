"""The claims of Wang et al. 2021. The tolerances are our reading of their words."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise, permutations

import numpy as np

from fairpipe.evaluation import metrics
from fairpipe.evaluation.estimate import Estimate
from fairpipe.reporting.claims.contrasts import Contrast, Contrasts, lead, leads, measured
from fairpipe.reporting.claims.ranges import EPSILON_PLATEAU, SMALLEST_EPSILON, paper_epsilon
from fairpipe.reporting.claims.verdicts import Paper
from fairpipe.reporting.labels import GAP, HEADLINE_SETTING, STEREO
from fairpipe.reporting.published import Effect, NotRun, Replication
from fairpipe.reporting.results import Result
from fairpipe.reporting.selection import SPLIT

PAPER = Paper(
    key="wang2021",
    title="Wang et al. 2021: debiasing by perturbation",
    glossary="The perturbation moves each training text's word embeddings towards the other group. "
    "INLP, the rival, projects the group out of a trained model. “Fine-tuned” is plain training.",
    conclusions={
        "On tweets, the perturbation closes more of the gap than INLP or random noise.": ["W01"],
        "It costs almost no accuracy.": ["W04"],
        "On biographies it has the smallest gap, and more accuracy than INLP.": ["W06", "W07"],
        "Perturbing the words is at least as good as perturbing the sentence vector.": ["W09"],
    },
)

_PLAIN, _INLP, _NOISE = "finetuned", "inlp_finetuned", "perturb_noise"
_WORD, _SENTENCE, _ENTROPY = "perturb_word", "perturb_sentence_finetuned", "perturb_entropy"
_LINEAR = "perturb_sentence"  # on biographies, the linear model of their released code
_CAVEAT = "Dev preferred checkpoints within 0.02 of the baseline's accuracy, which limits any loss."
_NEAR = 4 / 3  # an ε within this factor of one of the paper's counts as equal to it


def _step_label(first: str, last: str) -> str:
    return f"stereotyping {last.removeprefix('stereo-')} against {first.removeprefix('stereo-')}"


def _lead_grows(ours: Replication, rival: str, since: str) -> Contrasts:
    early = ours.score(GAP, rival, since) - ours.score(GAP, _WORD, since)
    late = ours.score(GAP, rival, STEREO[-1]) - ours.score(GAP, _WORD, STEREO[-1])
    name = "Gap: " + " minus ".join(result.label for result in late.results)
    yield Contrast(name, GAP, {_step_label(since, STEREO[-1]): late - early})


def _by_epsilon(ours: Replication, method: str) -> dict[str, Result]:
    """The method's result at each ε, in increasing order, with keys such as "ε = 0.5"."""
    return {f"ε = {size:g}": each for size, each in ours.result(method).sweep("epsilon").items()}


def _at_equal_epsilon(ours: Replication, variant: str) -> dict[str, tuple[Result, Result]]:
    """Pair the results of the full method and of a variant, at each ε that both have."""
    full, varied = _by_epsilon(ours, _WORD), _by_epsilon(ours, variant)
    if not full.keys() & varied.keys():
        raise NotRun(f"{variant} shares no ε with the full method.")
    return {size: (full[size], varied[size]) for size in varied if size in full}


def _extra_drop(ours: Replication, metric: str, trained: Result, frozen: Result) -> Effect:
    """How much more a score drops from its baseline with a trained encoder than a frozen one."""
    drop = ours.score(metric, _PLAIN) - measured(trained, metric)
    return drop - (ours.score(metric, "finetuned_frozen") - measured(frozen, metric))


def _history_effect(measure: Callable[[list], float], result: Result) -> Effect:
    """The mean of a statistic of each run's learning curve, with a t interval over the runs."""
    values = [measure(details.get("history", [])) for details in result.runs.details]
    if len(values) < 2:
        raise NotRun(f"There is only one repeat of {result.label}.")
    return Effect.of(result, Estimate.from_repeats(values))


@PAPER.claim("table1", "Our floor on accuracy weakens INLP, which in the paper gives up more.")
def w01(ours: Replication) -> Contrasts:
    """On tweets, the perturbation leaves a smaller gap than plain training, INLP or noise."""
    return leads(ours, GAP, [_WORD], [_PLAIN, _INLP, _NOISE])


@PAPER.claim("table1")
def w02(ours: Replication) -> Contrasts:
    """The perturbation beats INLP's gap by more under heavy stereotyping than under none."""
    return _lead_grows(ours, _INLP, since=STEREO[0])


@PAPER.claim("table1")
def w03(ours: Replication) -> Contrasts:
    """Noise removes no more than half as much of the gap as the perturbation does."""
    effects = {}
    for setting in STEREO:
        plain, word, noise = (ours.score(GAP, name, setting) for name in (_PLAIN, _WORD, _NOISE))
        both, published = plain.results + word.results, (plain.published + word.published) / 2
        halfway = Effect((plain.ours + word.ours) * 0.5, published, both, both)
        effects[setting] = lead(GAP, halfway, noise)
    yield Contrast("Gap removed: half the perturbation's minus the noise's", GAP, effects, -0.005)


@PAPER.claim("table1", _CAVEAT)
def w04(ours: Replication) -> Contrasts:
    """The perturbation costs at most 0.035 of accuracy."""
    return leads(ours, "accuracy", [_WORD], [_PLAIN], by=-0.035)


@PAPER.claim("table1")
def w05(ours: Replication) -> Contrasts:
    """Under heavy stereotyping, INLP with the paper's directions costs over 0.05 of accuracy."""
    effects = {}
    # Use the paper's counts: the run chosen on dev keeps the baseline's accuracy by design.
    for setting, count in ("stereo-0.7", 115), ("stereo-0.8", 200):
        chosen = ours.result(_INLP, setting)
        if not (fixed := chosen.sweep("directions").get(count)):
            raise NotRun(f"INLP did not remove {count} directions at {chosen.setting.label}.")
        published = ours.published.value("accuracy", _INLP, setting)
        inlp = Effect.of(fixed, fixed.estimate("accuracy"), published)
        effects[setting] = lead("accuracy", ours.score("accuracy", _PLAIN, setting), inlp)
    yield Contrast("Accuracy lost by INLP with 115 and 200 directions", "accuracy", effects, 0.05)


@PAPER.claim("table2")
def w06(ours: Replication) -> Contrasts:
    """On biographies, the perturbation leaves a smaller gap than plain training or INLP."""
    return leads(ours, GAP, [_LINEAR], ["vanilla", "inlp"])


@PAPER.claim("table2")
def w07(ours: Replication) -> Contrasts:
    """On biographies, the perturbation keeps more accuracy than INLP does."""
    return leads(ours, "accuracy", [_LINEAR], ["inlp"])


@PAPER.claim("table2")
def w08(ours: Replication) -> Contrasts:
    """On biographies, the perturbation's accuracy is the highest, plain training included."""
    return leads(ours, "accuracy", [_LINEAR], ["vanilla", "inlp"])


@PAPER.claim("table3")
def w09(ours: Replication) -> Contrasts:
    """Perturbing the words never leaves a wider gap than perturbing the sentence vector."""
    return leads(ours, GAP, [_WORD], [_SENTENCE], or_ties=True)


@PAPER.claim("table3")
def w10(ours: Replication) -> Contrasts:
    """The advantage of perturbing words over the sentence vector widens as stereotyping rises."""
    return _lead_grows(ours, _SENTENCE, since=STEREO[1])


@PAPER.claim("table4")
def w11(ours: Replication) -> Contrasts:
    """The entropy objective narrows the gap, though not as far as cross-entropy."""
    yield from leads(ours, GAP, [_ENTROPY], [_PLAIN])
    yield from leads(ours, GAP, [_WORD], [_ENTROPY])


@PAPER.claim("table5")
def w12(ours: Replication) -> Contrasts:
    """By relative improvement (RIM), the perturbation beats INLP."""
    return leads(ours, "rim", [_WORD], [_INLP])


@PAPER.claim("table5")
def w13(ours: Replication) -> Contrasts:
    """Each step up in stereotyping raises both methods' RIM."""
    for method in _WORD, _INLP:
        effects = {}
        for earlier, later in pairwise(STEREO):
            gain = ours.score("rim", method, later) - ours.score("rim", method, earlier)
            has_no_gap = any(result.setting.has_no_gap for result in gain.results)
            effects[_step_label(earlier, later)] = replace(gain, has_no_gap=has_no_gap)
        yield Contrast(f"RIM gained by {ours.result(method).label}", "rim", effects)


@PAPER.claim("figure3")
def w14(ours: Replication) -> Contrasts:
    """At every ε, the perturbation removes more of the gap if the encoder trains."""
    pairs = _at_equal_epsilon(ours, "perturb_word_frozen")
    effects = {size: _extra_drop(ours, GAP, *pair) for size, pair in pairs.items()}
    yield Contrast("Gap removed: trained minus frozen encoder", GAP, effects)


@PAPER.claim("figure3", _CAVEAT)
def w15(ours: Replication) -> Contrasts:
    """At the largest ε, a trained encoder loses less accuracy than a frozen one."""
    largest, (trained, frozen) = _at_equal_epsilon(ours, "perturb_word_frozen").popitem()
    if paper_epsilon(trained.first) < EPSILON_PLATEAU[1] / _NEAR:
        raise NotRun("The two encoders share no ε as large as the paper's largest.")
    effects = {largest: -_extra_drop(ours, "accuracy", trained, frozen)}
    yield Contrast("Accuracy lost: frozen minus trained encoder", "accuracy", effects)


@PAPER.claim("figure4")
def w16(ours: Replication) -> Contrasts:
    """At every ε, a static group head narrows the gap, and one that learns narrows it more."""
    plain, over_plain, over_static = ours.score(GAP, _PLAIN), {}, {}
    for size, (learning, static) in _at_equal_epsilon(ours, "perturb_word_static").items():
        over_plain[size] = lead(GAP, measured(static, GAP), plain)
        over_static[size] = lead(GAP, measured(learning, GAP), measured(static, GAP))
    name = "Gap: fine-tuned minus static head"
    yield Contrast(name, GAP, over_plain, tied="the static head and plain training")
    yield Contrast("Gap: static minus learning head", GAP, over_static, tied="the two heads")


@PAPER.claim("figure5")
def w17(ours: Replication) -> Contrasts:
    """From ε = 0.7 to 6.6, for embeddings of norm 4, the gap removed varies by at most 0.05."""
    results, (start, end) = _by_epsilon(ours, _WORD), EPSILON_PLATEAU
    sizes = {name: paper_epsilon(result.first) for name, result in results.items()}
    inside = [name for name, size in sizes.items() if start <= size <= end]
    if len(inside) < 2:
        raise NotRun("There are not two values of ε in the paper's range.")
    is_spanned = sizes[inside[0]] <= start * _NEAR and sizes[inside[-1]] >= end / _NEAR
    lacking = "" if is_spanned else "The grid of ε does not reach both ends of the range."
    for first, second in permutations(inside, 2):  # the baseline's gap cancels
        effects = {HEADLINE_SETTING: measured(results[first], GAP) - measured(results[second], GAP)}
        yield Contrast(f"Gap: at {first} minus at {second}", GAP, effects, -0.05, lacking=lacking)


@PAPER.claim("figure5", _CAVEAT)
def w18(ours: Replication) -> Contrasts:
    """Too small an ε leaves more of the gap, and too large a one lowers accuracy."""
    results = _by_epsilon(ours, _WORD)
    sizes = {name: paper_epsilon(result.first) for name, result in results.items()}
    values = list(sizes.values())
    if len(values) < 3 or values[0] > SMALLEST_EPSILON * _NEAR or values[-1] < EPSILON_PLATEAU[1]:
        raise NotRun("The grid of ε does not reach the paper's smallest and largest values.")
    smallest, *inner, largest = sizes
    middle = min(inner, key=lambda name: abs(sizes[name] - EPSILON_PLATEAU[0]))
    for metric, extreme, name in (
        (GAP, smallest, f"Gap: at {smallest} minus at {middle}"),
        ("accuracy", largest, f"Accuracy: at {middle} minus at {largest}"),
    ):
        effect = lead(metric, measured(results[middle], metric), measured(results[extreme], metric))
        yield Contrast(name, metric, {HEADLINE_SETTING: effect}, tied=f"{middle} and {extreme}")


@PAPER.claim("figure6")
def w19(ours: Replication) -> Contrasts:
    """After the perturbation, a linear probe recovers the group less often."""
    accuracies = []
    for result in ours.result(_PLAIN), ours.result(_WORD):
        if not (accuracy := result.probe_score("linear")):
            raise NotRun(f"{result.label} was not probed.")
        accuracies.append(Effect.of(result, accuracy))
    effects = {HEADLINE_SETTING: accuracies[0] - accuracies[1]}
    yield Contrast("A linear probe's accuracy: before minus after", "accuracy", effects)


@PAPER.claim("text")
def w20(ours: Replication) -> Contrasts:
    """Training with the perturbation is steadier than training against adversaries."""

    def late_fluctuation(history: list[float]) -> float:
        if len(history) < 4:
            raise NotRun("There are no runs of four epochs or more.")
        return float(np.abs(np.diff(history[len(history) // 2 :])).mean())

    # Compare them on frozen features, where they share the encoder, rows, trainer and epochs.
    adversarial = _history_effect(late_fluctuation, ours.result("adv", finetuned=False))
    perturbed = _history_effect(late_fluctuation, ours.result(_LINEAR, finetuned=False))
    name = "Mean move of dev macro-F1 between late epochs: ADV minus the perturbation"
    yield Contrast(name, "training", {HEADLINE_SETTING: adversarial - perturbed})


@PAPER.claim("text")
def w21(ours: Replication) -> Contrasts:
    """Two epochs are enough: later ones gain at most 0.01 of dev DTO."""

    def late_change(history: list[dict]) -> float:
        points = [point for point in history if point[GAP] is not None]
        dto = np.array([metrics.dto(point["macro_f1"], point[GAP]) for point in points])
        is_late = np.array([point["epoch"] > 2 for point in points])
        if is_late.all() or not is_late.any():
            raise NotRun("There are no runs of more than 2 epochs.")
        return dto[is_late].min() - dto[~is_late].min()

    usual = ours.result(_WORD)
    longest = usual.setting.chosen["main"].get("perturb_word_long", usual)
    effects = {HEADLINE_SETTING: _history_effect(late_change, longest)}
    yield Contrast("Best dev DTO: after epoch 2 minus until then", "training", effects, -0.01)


@PAPER.claim("text")
def w22(ours: Replication) -> Contrasts:
    """The best ε lies between a third and two thirds of the embedding norm."""
    chosen = ours.result(_WORD)
    grid = chosen.grid.assign(failed=chosen.grid.status != "ok")
    grid = grid.sort_values([*SPLIT, "failed", "dev_dto"], kind="stable")
    is_inside = grid.details.map(lambda details: details["epsilon_share"]).between(1 / 3, 2 / 3)
    if is_inside.all() or not is_inside.any():
        raise NotRun("There are not values of ε both inside and outside that range.")
    # In each repeat, choose on dev one ε inside the range and one outside. Compare them on test.
    inside = Result(chosen.setting, grid[is_inside].drop_duplicates(SPLIT))
    outside = Result(chosen.setting, grid[~is_inside].drop_duplicates(SPLIT))
    effects = {HEADLINE_SETTING: lead("dto", measured(inside, "dto"), measured(outside, "dto"))}
    yield Contrast("DTO: the best ε outside the range minus the best inside", "dto", effects)
