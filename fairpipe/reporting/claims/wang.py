"""The claims of Wang et al. 2021. The tolerances are our reading of their words."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from fairpipe.reporting.claims import wang_runs
from fairpipe.reporting.claims.contrasts import Contrast
from fairpipe.reporting.claims.sources import (
    Claim,
    Exhibit,
    Paper,
    Score,
    ScoreSource,
    change,
    lead,
)
from fairpipe.reporting.labels import PROFESSIONS, STEREO
from fairpipe.reporting.published import published_tables
from fairpipe.reporting.results import GAP

TABLE_1, TABLE_2, TABLE_3, TABLE_4, TABLE_5 = (
    Exhibit.of(published_tables()[f"wang2021.table{number}"]) for number in range(1, 6)
)
FIGURE_3, FIGURE_4, FIGURE_5, FIGURE_6, TEXT = (
    Exhibit(f"Wang et al., {place}", "tweets_text", True, "main")
    for place in ("Figure 3", "Figure 4", "Figure 5", "Figure 6", "text")
)

_PLAIN, _INLP, _NOISE = "finetuned", "inlp_finetuned", "perturb_noise"
_WORD, _SENTENCE, _ENTROPY = "perturb_word", "perturb_sentence_finetuned", "perturb_entropy"
_LINEAR = "perturb_sentence"  # on biographies, the linear model of their released code
_HAND_SET_DIRECTIONS = {"stereo-0.7": 115, "stereo-0.8": 200}
_FLOOR = "Dev preferred checkpoints within 0.02 of the baseline's accuracy, which limits any loss."


def _ratios(first: str, last: str) -> str:
    return f"stereotyping {last.removeprefix('stereo-')} against {first.removeprefix('stereo-')}"


def _lead_grows(scores: ScoreSource, rival: str, since: str) -> Iterator[Contrast]:
    early, late = (
        scores.score(GAP, rival, setting) - scores.score(GAP, _WORD, setting)
        for setting in (since, STEREO[-1])
    )
    name = f"Gap: {scores.label(rival)} minus {scores.label(_WORD)}"
    yield Contrast(name, GAP, [change(_ratios(since, STEREO[-1]), late - early)])


def _noise_does_half(scores: ScoreSource) -> Iterator[Contrast]:
    terms = []
    for setting in STEREO:
        plain, word, noise = (scores.score(GAP, name, setting) for name in (_PLAIN, _WORD, _NOISE))
        halfway = Score((plain.estimate + word.estimate) * 0.5, plain.results + word.results)
        terms.append(lead(setting, GAP, halfway, noise))
    yield Contrast("Gap removed: half the perturbation's minus the noise's", GAP, terms, -0.005)


def _inlp_loses_accuracy(scores: ScoreSource) -> Iterator[Contrast]:
    """Dev's own choice keeps the baseline's accuracy by rule, so it could never show this."""
    terms = []
    for setting, count in _HAND_SET_DIRECTIONS.items():
        inlp = scores.with_directions("accuracy", _INLP, setting, count)
        terms.append(lead(setting, "accuracy", scores.score("accuracy", _PLAIN, setting), inlp))
    yield Contrast("Accuracy lost by INLP with 115 and 200 directions", "accuracy", terms, 0.05)


def _rim_rises(scores: ScoreSource) -> Iterator[Contrast]:
    for method in _WORD, _INLP:
        terms = []
        for step in pairwise(STEREO):
            earlier, later = (scores.score("rim", method, setting) for setting in step)
            has_no_gap = any(result.setting.has_no_gap for result in (later - earlier).results)
            terms.append(replace(change(_ratios(*step), later - earlier), has_no_gap=has_no_gap))
        yield Contrast(f"RIM gained by {scores.label(method)}", "rim", terms)


_CLAIMS = [
    Claim(
        "W01",
        TABLE_1,
        "On tweets, the perturbation leaves a smaller gap than plain training, INLP or noise.",
        lambda scores: scores.leads(GAP, [_WORD], [_PLAIN, _INLP, _NOISE], STEREO),
    ),
    Claim(
        "W02",
        TABLE_1,
        "The perturbation beats INLP's gap by more under heavy stereotyping than under none.",
        lambda scores: _lead_grows(scores, _INLP, since=STEREO[0]),
    ),
    Claim(
        "W03",
        TABLE_1,
        "Noise removes no more than half as much of the gap as the perturbation does.",
        _noise_does_half,
    ),
    Claim(
        "W04",
        TABLE_1,
        "The perturbation costs at most 0.035 of accuracy.",
        lambda scores: scores.leads("accuracy", [_WORD], [_PLAIN], STEREO, by=-0.035),
        _FLOOR,
    ),
    Claim(
        "W05",
        TABLE_1,
        "Under heavy stereotyping, INLP with the paper's directions costs over 0.05 of accuracy.",
        _inlp_loses_accuracy,
    ),
    Claim(
        "W06",
        TABLE_2,
        "On biographies, the perturbation leaves a smaller gap than plain training or INLP.",
        lambda scores: scores.leads(GAP, [_LINEAR], ["vanilla", "inlp"], PROFESSIONS),
    ),
    Claim(
        "W07",
        TABLE_2,
        "On biographies, the perturbation keeps more accuracy than INLP does.",
        lambda scores: scores.leads("accuracy", [_LINEAR], ["inlp"], PROFESSIONS),
    ),
    Claim(
        "W08",
        TABLE_2,
        "On biographies, the perturbation's accuracy is the highest, plain training included.",
        lambda scores: scores.leads("accuracy", [_LINEAR], ["vanilla", "inlp"], PROFESSIONS),
    ),
    Claim(
        "W09",
        TABLE_3,
        "Perturbing the words never leaves a wider gap than perturbing the sentence vector.",
        lambda scores: scores.leads(GAP, [_WORD], [_SENTENCE], STEREO, tie_supports=True),
    ),
    Claim(
        "W10",
        TABLE_3,
        "The advantage of perturbing words over the sentence vector widens as stereotyping rises.",
        lambda scores: _lead_grows(scores, _SENTENCE, since=STEREO[1]),
    ),
    Claim(
        "W11",
        TABLE_4,
        "The entropy objective narrows the gap, though not as far as cross-entropy.",
        lambda scores: [
            *scores.leads(GAP, [_ENTROPY], [_PLAIN], STEREO),
            *scores.leads(GAP, [_WORD], [_ENTROPY], STEREO),
        ],
    ),
    Claim(
        "W12",
        TABLE_5,
        "By relative improvement (RIM), the perturbation beats INLP.",
        lambda scores: scores.leads("rim", [_WORD], [_INLP], STEREO),
    ),
    Claim("W13", TABLE_5, "Each step up in stereotyping raises both methods' RIM.", _rim_rises),
    Claim(
        "W14",
        FIGURE_3,
        "At every ε, the perturbation removes more of the gap if the encoder trains.",
        wang_runs.trained_encoder_debiases_more,
    ),
    Claim(
        "W15",
        FIGURE_3,
        "At the largest ε, a trained encoder loses less accuracy than a frozen one.",
        wang_runs.trained_encoder_stays_accurate,
        _FLOOR,
    ),
    Claim(
        "W16",
        FIGURE_4,
        "At every ε, a static group head narrows the gap, and one that learns narrows it more.",
        wang_runs.updated_head_debiases_more,
    ),
    Claim(
        "W17",
        FIGURE_5,
        "From ε = 0.7 to 6.6, for embeddings of norm 4, the gap removed varies by at most 0.05.",
        wang_runs.reduction_is_flat,
    ),
    Claim(
        "W18",
        FIGURE_5,
        "Too small an ε leaves more of the gap, and too large a one lowers accuracy.",
        wang_runs.extremes_of_epsilon_hurt,
        _FLOOR,
    ),
    Claim(
        "W19",
        FIGURE_6,
        "After the perturbation, a linear probe recovers the group less often.",
        wang_runs.probe_finds_less,
    ),
    Claim(
        "W20",
        TEXT,
        "Training with the perturbation is steadier than training against adversaries.",
        wang_runs.steadier_than_adversaries,
    ),
    Claim(
        "W21",
        TEXT,
        "Two epochs are enough: later ones gain at most 0.01 of dev DTO.",
        wang_runs.converges_quickly,
    ),
    Claim(
        "W22",
        TEXT,
        "The best ε lies between a third and two thirds of the embedding norm.",
        wang_runs.best_at_middling_share,
    ),
]

PAPER = Paper(
    "Wang et al. 2021: debiasing by perturbation",
    _CLAIMS,
    {
        "On tweets, the perturbation closes more of the gap than INLP or random noise.": ["W01"],
        "It costs almost no accuracy.": ["W04"],
        "On biographies it has the smallest gap, and more accuracy than INLP.": ["W06", "W07"],
        "Perturbing the words is at least as good as perturbing the sentence vector.": ["W09"],
    },
    "The perturbation moves each training text's word embeddings towards the other group. INLP, "
    "the rival, projects the group out of a trained model. “Fine-tuned” is plain training.",
)
