"""`fairpipe choose`: moving a saved model to another point of its frontier."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fairpipe.errors import FairpipeError
from fairpipe.fitting import DEFAULT_METHOD
from fairpipe.fitting.card import Card, Provenance
from fairpipe.fitting.model import Model
from fairpipe.fitting.model_folder import SPLITS_FILE, refuse_inside
from fairpipe.search.choice import choose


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
    model = replace(model, choice=choice).with_rule(decision.chosen.index, decision.reason)

    try:
        provenance = Provenance.model_validate_json((folder / "card.json").read_bytes())
    except (OSError, ValueError):  # the card is optional
        provenance = Provenance()
    provenance.chosen_again_by = command
    is_met = decision.chosen.verdict(choice.goal) == "met"
    if len(provenance.met_above) == len(choice.frontier):
        met_above = provenance.met_above[choice.frontier.index(decision.chosen)]
        is_met = met_above is not None and max_gap > met_above
    card = Card(model, decision, provenance, bound_is_met=is_met)
    card.save(out, folder / SPLITS_FILE)
    return card
