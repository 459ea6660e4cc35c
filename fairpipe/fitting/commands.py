"""`fairpipe fit`, `repair` and `choose`: from files to a saved model and its card."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fairpipe.auditing.options import AuditOptions, positive_code
from fairpipe.data.table import SKIPPED, read_dataset
from fairpipe.errors import FairpipeError
from fairpipe.fitting import DEFAULT_METHOD
from fairpipe.fitting.card import Card
from fairpipe.fitting.device import announced_device
from fairpipe.fitting.fit import fit
from fairpipe.fitting.fitted import Fitted
from fairpipe.fitting.model import (
    CARD,
    MANIFEST,
    SPLITS_FILE,
    Model,
    check_replaceable,
    refuse_inside,
)
from fairpipe.fitting.options import FitOptions
from fairpipe.fitting.plan import check_method
from fairpipe.fitting.request import FitRequest
from fairpipe.fitting.testing import check_probe_rows
from fairpipe.progress import say
from fairpipe.search.choice import choose
from fairpipe.search.store import ScratchStore
from fairpipe.storage import atomic_folder
from fairpipe.tables import refuse_overwriting
from fairpipe.tables.columns import Column
from fairpipe.tables.writing import write_table
from fairpipe.training.workers import ComputeParams

# What `choose` takes over from the card of the model that it starts from.
_KEPT_FACTS = (
    *("command", "data_file", "data_sha256", "label", "group_columns", "split", "seed", "device"),
    *("split_rows", "cell_rows", "met_above"),
)


def fit_file(request: FitRequest) -> Fitted:
    """Save a model in `request.out`, whatever the verdict. Mistakes are refused before training."""
    refuse_overwriting([request.file], [request.out])
    check_replaceable(request.out)
    asked = AuditOptions(
        criterion=request.criterion,
        positive=request.positive,
        min_rows=request.min_rows,
        max_gap=request.max_gap,
        min_recall=request.min_recall,
    )
    check_method(request.method, request.continuous)
    has_transformer = bool(request.texts) and request.encoder != "hashing"
    device = announced_device(request.device, has_transformer or request.method != DEFAULT_METHOD)
    dataset = read_dataset(request)
    if request.continuous:
        check_probe_rows(dataset)
    if len(request.scores) == 1:
        positive_code(request.positive, dataset.class_names, "a single --score")

    store = ScratchStore()
    options = FitOptions(
        goal=asked.goal(dataset.class_names),
        method=request.method,
        encoder=request.encoder,
        seed=request.seed,
        compute=ComputeParams(device=device),
        store=store,
    )
    fitted = fit(dataset, options)
    assert fitted.card is not None and dataset.file is not None
    split = f"by the column {request.split!r}" if request.split else "60:20:20 in each cell"
    facts = {
        "command": request.command,
        "data_file": dataset.file.name,
        "data_sha256": dataset.file.sha256,
        "label": request.label,
        "group_columns": list(request.groups),
        "split": split + (f", with each {request.unit!r} in one split" if request.unit else ""),
    }
    card = replace(fitted.card, facts=fitted.card.facts | facts)
    splits = np.full(len(dataset.file.row_numbers), SKIPPED)
    splits[dataset.file_rows] = dataset.splits
    if card.facts.get("floor_is_reachable") is False and (request.out / MANIFEST).exists():
        say(
            f"fairpipe: these rows cannot show --min-recall {request.min_recall:g} for any model, "
            f"so the model in {request.out} was left as it is. Lower the floor, or add rows."
        )
    else:
        _save(card, request.out, [dataset.file.row_numbers, splits])
    store.discard()
    return replace(fitted, card=card)


def choose_again(
    folder: Path, max_gap: float, out: Path, trusted: tuple[str, ...] = (), command: str = ""
) -> Card:
    """Save in `out` the model of `folder` at the point that `fit --max-gap` would choose.

    The card's `bound_shown` says whether `fit` would have found the bound met.
    """
    refuse_inside(folder, out)
    check_replaceable(out)
    model = Model.load(folder, trusted)
    if not (model.choice and model.choice.frontier):
        raise FairpipeError(
            f"the model in {folder} has no frontier: only the method {DEFAULT_METHOD} saves one. "
            "Fit it again without --method."
        )
    choice = model.choice.model_copy(update={"max_gap": max_gap, "verdict": None})
    decision = choose(choice.frontier, choice.goal)
    model = replace(model, choice=choice).at(decision.chosen.rule, decision.reason)

    facts: dict[str, Any] = {}
    with suppress(OSError, ValueError):  # a model needs no card
        earlier = json.loads((folder / f"{CARD}.json").read_bytes())
        facts = {key: earlier[key] for key in _KEPT_FACTS if key in earlier}
    is_shown = decision.chosen.verdict(choice.goal) == "met"
    if len(facts.get("met_above", ())) == len(choice.frontier):
        least = facts["met_above"][choice.frontier.index(decision.chosen)]
        is_shown = least is not None and max_gap > least
    facts |= {"bound_shown": is_shown} | ({"chosen_again_by": command} if command else {})
    card = Card(model, decision.outcome, decision.reason, facts)
    _save(card, out, folder / SPLITS_FILE)
    return card


def _save(card: Card, out: Path, splits: list[np.ndarray] | Path) -> None:
    check_replaceable(out)  # again: training may have taken a while
    with atomic_folder(out.resolve()) as folder:
        card.write_into(folder)
        if isinstance(splits, list):
            columns = [Column(cells.tolist()) for cells in splits]
            write_table(folder / SPLITS_FILE, ["row", "split"], [columns])
        elif splits.is_file():
            shutil.copy(splits, folder)
    say(f"Saved the model in {out}; its report is {out / 'card.html'}")
