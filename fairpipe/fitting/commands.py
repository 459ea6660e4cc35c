"""`fairpipe fit`, `repair` and `choose`: from files to a saved model and its card."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fairpipe.auditing.options import positive_code
from fairpipe.data.table import TableSpec, read_dataset
from fairpipe.errors import FairpipeError
from fairpipe.fitting import DEFAULT_METHOD
from fairpipe.fitting.card import Card, Provenance
from fairpipe.fitting.fit import FitOptions, fit
from fairpipe.fitting.folders import SPLITS_FILE, check_replaceable, refuse_inside
from fairpipe.fitting.model import Model
from fairpipe.search.choice import choose
from fairpipe.tables import refuse_overwriting


def fit_file(spec: TableSpec, options: FitOptions, command: str | None = None) -> Card:
    """Mistakes are refused before training."""
    if options.out:
        refuse_overwriting([spec.file], [options.out])
        check_replaceable(options.out)
    dataset = read_dataset(spec)
    if len(spec.score) == 1:
        positive_code(options.asked.positive, dataset.class_names, "a single --score")
    split = f"by the column {spec.split!r}" if spec.split else "60:20:20 in each cell"
    if spec.unit:
        split += f", with each {spec.unit!r} in one split"
    provenance = Provenance(
        command=command, label=spec.label, group_columns=spec.group, split=split
    )
    return fit(dataset, replace(options, provenance=provenance))


def choose_again(
    folder: Path, max_gap: float, out: Path, trusted: Sequence[str] = (), command: str | None = None
) -> Card:
    """Save in `out` the model of `folder` at the point that `fit --max-gap` would choose."""
    refuse_inside(folder, out)
    model = Model.load(folder, trusted)
    if not (model.choice and model.choice.frontier):
        raise FairpipeError(
            f"the model in {folder} has no frontier: only the method {DEFAULT_METHOD} saves one. "
            "Fit it again without --method."
        )
    choice = model.choice.model_copy(update={"max_gap": max_gap, "verdict": None})
    decision = choose(choice.frontier, choice.goal)
    model = replace(model, choice=choice).at(decision.chosen.rule, decision.reason)

    try:
        provenance = Provenance.model_validate_json((folder / "card.json").read_bytes())
    except (OSError, ValueError):  # a model needs no card
        provenance = Provenance()
    provenance.chosen_again_by = command
    is_shown = decision.chosen.verdict(choice.goal) == "met"
    if len(provenance.met_above) == len(choice.frontier):
        least = provenance.met_above[choice.frontier.index(decision.chosen)]
        is_shown = least is not None and max_gap > least
    card = Card(model, decision, provenance, bound_shown=is_shown)
    card.save(out, folder / SPLITS_FILE)
    return card
