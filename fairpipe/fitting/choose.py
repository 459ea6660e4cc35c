"""`fairpipe choose`: another point of a saved model's frontier. It trains nothing."""

import shutil
from dataclasses import replace
from pathlib import Path

from fairpipe.auditing.report import write_report
from fairpipe.errors import FairpipeError
from fairpipe.fitting.found import PLAIN
from fairpipe.fitting.model import CARD, SPLITS_FILE, Model, check_replaceable, refuse_inside
from fairpipe.fitting.request import DEFAULT_METHOD
from fairpipe.fitting.short_card import ShortCard
from fairpipe.methods.auto.model import CrossFitted
from fairpipe.search.selection import choose_point
from fairpipe.storage import atomic_folder

VOIDS = (
    "Choosing again after seeing test scores voids the verdict: this point was not tested. "
    "Judge it with `fairpipe audit --max-gap` on rows that no choice has seen."
)


def choose_again(folder: Path, max_gap: float, out: Path) -> ShortCard:
    """Save in `out` the model of `folder` at the point that `fit --max-gap` would choose."""
    refuse_inside(folder, out)
    check_replaceable(out)
    model = Model.load(folder)
    if not (isinstance(model.decider, CrossFitted) and model.choice and model.choice.frontier):
        raise FairpipeError(
            f"the model in {folder} has no frontier: only the method {DEFAULT_METHOD} saves one. "
            "Fit it again without --method."
        )
    decision = choose_point(model.choice.frontier, max_gap)
    changes = {
        "method": DEFAULT_METHOD if decision.index else PLAIN,
        "config": {"point": decision.index} if decision.index else {},
        "reason": decision.reason,
        "max_gap": max_gap,
    }
    decider = replace(model.decider, point=model.choice.frontier[decision.index].rule)
    model = replace(model, decider=decider, choice=model.choice.model_copy(update=changes))
    card = ShortCard(model, VOIDS)
    with atomic_folder(out.resolve()) as scratch:
        model.write_into(scratch)
        write_report(scratch, CARD, card.document(), card.to_dict())
        if (folder / SPLITS_FILE).is_file():
            shutil.copy(folder / SPLITS_FILE, scratch)
    return card
