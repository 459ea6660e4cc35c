"""The labels that reports use for settings, metrics and data sources."""

from collections.abc import Iterable

GAP = "gap_rms"
STEREO = ("stereo-0.5", "stereo-0.6", "stereo-0.7", "stereo-0.8")
IMBALANCE = ("imbalance-0.7", "imbalance-0.8", "imbalance-0.9")
SKEW = ("original", "skew-90", "skew-95")
PROFESSIONS = ("professions-static", "professions")
HEADLINE_SETTING = STEREO[-1]

# In the order in which reports list them. Any other setting comes after these, under its own name.
SETTING_LABELS = {
    **{name: name.replace("stereo-", "stereotyping ") for name in STEREO},
    **{name: name.replace("imbalance-", "imbalance ") for name in IMBALANCE},
    "original": "natural skew",
    "skew-90": "skew 90/90",
    "skew-95": "skew 95/95",
    "surgeon-nurse": "surgeon or nurse",
    "professions-static": "professions (static vectors)",
    "professions": "professions (contextual)",
}
# The second names under which params.yaml searches a method.
VARIANT_LABELS = {
    "perturb_word_bins": "word perturbation (binned attribute)",
    "perturb_word_long": "word perturbation (trained longer)",
}
METRIC_LABELS = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    GAP: "Gap",
    "fairness": "Fairness",
    "dto": "DTO",
    "trade_off": "Harmonic mean of macro-F1 and fairness",
    "area": "Frontier area",
    "rim": "RIM",
}
ORIGIN_LABELS = {
    "generated": "Generated data",
    "stand-in": "Stand-in data",
    "real": "Real data",
    "paper": "The papers' data",
    "own": "Your own data",
}
_SPANS: dict[tuple[str, ...], str] = {
    STEREO: "stereotyping 0.5 to 0.8",
    STEREO[1:]: "stereotyping 0.6 to 0.8",
    IMBALANCE: "imbalance 0.7 to 0.9",
    SKEW: "natural and extreme skew",
    SKEW[1:]: "extreme skew",
    PROFESSIONS: "professions (static and contextual vectors)",
}


def setting_label(setting: str) -> str:
    return SETTING_LABELS.get(setting, setting)


def settings_label(settings: Iterable[str]) -> str:
    """Name several settings, as in "stereotyping 0.6 to 0.8". A shared prefix appears once."""
    settings = tuple(dict.fromkeys(settings))
    if settings in _SPANS:
        return _SPANS[settings]
    first, *others = map(setting_label, settings)
    prefix = first[: first.rfind(" ") + 1]
    return ", ".join([first, *(label.removeprefix(prefix) for label in others)])


def and_list(names: Iterable[str]) -> str:
    *first, last = dict.fromkeys(names)
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
