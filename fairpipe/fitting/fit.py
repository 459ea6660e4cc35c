"""The one function that trains. The commands, `FairClassifier` and the pipeline all call it."""

from dataclasses import replace

from fairpipe.data.dataset import DEV, TRAIN, TRAIN_POOL, Dataset, RowIds
from fairpipe.fitting import plan
from fairpipe.fitting.building import build_model
from fairpipe.fitting.encoding import encoded, training_rows
from fairpipe.fitting.fitted import Fitted
from fairpipe.fitting.options import FitOptions
from fairpipe.fitting.testing import bound_notes, tested_card
from fairpipe.methods.auto.method import Auto
from fairpipe.methods.interface import Method
from fairpipe.search.choice import REPAIR_GAP_WEIGHT, choose
from fairpipe.search.runner import train_runs
from fairpipe.search.runs import Run
from fairpipe.training.problem import Problem, Rows


def fit(dataset: Dataset, options: FitOptions) -> Fitted:
    notes: list[str] = []

    def note(new: list[str]) -> None:
        if options.build_model:
            notes.extend(new)
            options.notify(new)

    # Split.
    ids = options.rows or plan.split_ids(dataset, options.seed)
    note(dataset.notes + bound_notes(dataset, ids, options.goal))

    # Encode. Test rows decide nothing about how a column is read.
    grids = plan.planned_grids(dataset, options)
    configs = list(dict.fromkeys(config for grid in grids.values() for config in grid))
    dataset = encoded(dataset, ids, configs, options, note)
    data, scaling = training_rows(dataset, ids, configs, options)

    # Train every candidate.
    options = plan.with_defaults(options, data, ids, configs, note)
    if options.rows is None and configs[0].trains_encoder:
        ids = plan.finetuning_ids(dataset, ids, options.seed)
    kept = [config for name in options.keep_weights for config in grids[name]]
    trained = _train(configs, kept, data, ids, dataset.shape, options)
    fitted = Fitted(dataset, options, ids, data, scaling, grids, trained)
    if not options.build_model:
        return fitted

    # Choose, by what was measured on held-out rows.
    candidates = fitted.candidates(fitted.rivals, to_save=True)
    decision = choose(candidates, options.goal, 1 if dataset.scores is None else REPAIR_GAP_WEIGHT)
    model = build_model(fitted, candidates, decision)

    # Test, once, the very model that will be saved.
    card = tested_card(fitted, model, candidates, decision, note)
    return replace(fitted, model=model, card=replace(card, notes=notes))


def _train(
    configs: list[Method],
    kept: list[Method],
    data: Rows,
    ids: RowIds,
    shape: tuple[int, int],
    options: FitOptions,
) -> dict[Method, Run]:
    scored = {split: data.take(rows) for split, rows in ids.items() if split != TRAIN_POOL}
    train, dev = scored.pop(TRAIN), scored.pop(DEV)
    needs_pool = TRAIN_POOL in ids and any(config.needs_pool for config in configs)
    problem = Problem(
        train=train,
        dev=dev,
        shape=shape,
        pool=data.take(ids[TRAIN_POOL]) if needs_pool else None,
        encoder=options.token_encoder,
        goal=options.goal,
        estimator=options.estimator,
        classes=options.classes,
    )
    jobs = [(configs, problem, options.store)]
    if train.weights is not None or options.build_model:
        # `auto` takes weights as they are, and its many points would each store the one model.
        own = [config for config in configs if isinstance(config, Auto)]
        others = [config for config in configs if not isinstance(config, Auto)]
        if train.weights is not None and others:
            train = train.take(plan.drawn_by_weight(train.weights, options.seed))
        store = None if options.build_model else options.store
        jobs = [(own, problem, store), (others, replace(problem, train=train), options.store)]
    assert options.training is not None
    runs: dict[Method, Run] = {}
    settings = options.training, options.seed, options.compute
    keep = configs if options.build_model else kept
    for part, given, store in jobs:
        trained = train_runs(part, given, scored, *settings, store=store, keep=keep) if part else []
        runs.update(zip(part, trained, strict=True))
    return runs
