"""The steps from a dataset to a tested model, for `fairpipe fit`, `repair` and `FairClassifier`.

`compare` and the pipeline have their own splits and grids, and call only the training steps.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fairpipe.auditing.options import AuditOptions
from fairpipe.data.dataset import TEST, Dataset
from fairpipe.fitting import DEFAULT_ENCODER, DEFAULT_METHOD, continuous
from fairpipe.fitting.building import build_model
from fairpipe.fitting.candidates import SearchResults, train_candidates
from fairpipe.fitting.card import Card, Provenance
from fairpipe.fitting.encoding import encode_columns, encode_texts
from fairpipe.fitting.final_evaluation import evaluate, small_cell_notes, smallest_passing_max_gaps
from fairpipe.fitting.model_folder import has_manifest
from fairpipe.fitting.plan import (
    TrainingPlan,
    configure_finetuning,
    configure_heads,
    default_grids,
    default_rows,
)
from fairpipe.fitting.serving import device_for
from fairpipe.progress import say
from fairpipe.search.choice import REPAIR_GAP_WEIGHT, Decision, choose, explain_plain_from_test
from fairpipe.search.store import TemporaryRunStore
from fairpipe.tables.notes import say_notes
from fairpipe.training.workers import ComputeParams


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    constraints: AuditOptions = field(default_factory=AuditOptions)  # the criterion and the bounds
    method: str = DEFAULT_METHOD  # the method whose default grid is searched, or "all"
    encoder: str = DEFAULT_ENCODER  # for texts
    device: str = "auto"
    seed: int = 0
    estimator: Any = None  # a user's classifier, which replaces `auto`'s built-in models
    classes: np.ndarray | None = None  # the original labels by class code, passed to `estimator`
    command: str | None = None  # the command line, for the card
    out: Path | None = None  # where the model is saved
    notify: Callable[[list[str]], None] = say_notes  # gets notes before and after training


def fit(dataset: Dataset, options: FitOptions) -> Card:
    """Train, choose, test and save a model. Return its card, which holds the model.

    The model is left untested if the dataset has no test rows.
    """
    goal, is_auto = options.constraints.goal(dataset.class_names), options.method == DEFAULT_METHOD
    has_transformer = bool(dataset.texts) and options.encoder != "hashing"
    device = device_for(options.device, can_use_gpu=has_transformer or not is_auto)
    store = TemporaryRunStore()  # lets an interrupted search resume

    # Split.
    plan = TrainingPlan(
        rows=default_rows(dataset, options.seed),
        grids=default_grids(dataset, options.method),
        goal=goal,
        seed=options.seed,
        compute=ComputeParams(device=device),
        estimator=options.estimator,
        classes=options.classes,
        store=store if (options.out or dataset.texts) and not is_auto else None,
    )
    dataset = dataset.with_notes(*small_cell_notes(dataset, goal))
    if dataset.attribute is not None:
        continuous.check_probe_rows(dataset)

    # Encode.
    dataset = encode_columns(dataset, plan.rows, goal.positive)
    if plan.configs[0].trains_encoder:
        dataset, plan = configure_finetuning(dataset, plan, options.encoder)
    else:
        dataset = encode_texts(dataset, plan, options.encoder)
        plan = configure_heads(dataset, plan)
    options.notify(dataset.notes)

    # Train every candidate, and choose one by its scores on held-out rows.
    trained = train_candidates(dataset, replace(plan, keep_weights=plan.grids))
    candidates = trained.measure(plan.configs)
    decision = choose(candidates, goal, 1 if dataset.scores is None else REPAIR_GAP_WEIGHT)
    model = build_model(trained, candidates, decision, options.method, options.encoder)
    provenance = Provenance.of(dataset, options.command, options.seed, device)
    card = Card(model, decision, provenance, trained.summaries(candidates), dataset.notes)

    # Test the exact model that will be saved, once.
    if TEST in plan.rows:
        card = _add_test_results(card, trained, decision)
        options.notify(card.notes[len(dataset.notes) :])

    # Save whatever the verdict, but keep an existing model if no candidate can reach --min-recall.
    is_out_of_reach = card.test and card.test.min_recall_is_out_of_reach(candidates)
    if is_out_of_reach:
        say(
            f"fairpipe: these rows cannot show --min-recall {goal.min_recall:g} for any model. "
            "Lower the floor, or add rows."
        )
    if options.out and is_out_of_reach and has_manifest(options.out):
        say(f"The model in {options.out} was left as it is")
    elif options.out:
        card.save(options.out, dataset.file)
        say(f"Saved the model in {options.out}; its report is {options.out / 'card.html'}")
    store.discard()
    return card


def _add_test_results(card: Card, trained: SearchResults, decision: Decision) -> Card:
    test = evaluate(trained, card.model, decision.chosen.index)
    if decision.outcome in ("nothing_to_fix", "too_few_rows"):
        decision = explain_plain_from_test(decision.chosen, test.chosen.judged, trained.plan.goal)
    if trained.dataset.attribute is not None:
        card = replace(card, continuous=continuous.comparison(trained, test, decision.chosen.index))
    card.provenance.met_above = smallest_passing_max_gaps(trained, card.model)
    return replace(card, decision=decision, test=test, notes=card.notes + test.notes)
