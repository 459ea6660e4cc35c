"""What `fit` trains when it is not told: the grids, the rows of each run, the training params."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from joblib import cpu_count

from fairpipe.data.dataset import DEV, SPLITS, TRAIN, TRAIN_POOL, Dataset, RowIds
from fairpipe.data.splitting import cells_of, completed_splits
from fairpipe.errors import FairpipeError
from fairpipe.fitting import DEFAULT_METHOD, EVERY_METHOD, PLAIN_METHOD
from fairpipe.fitting.encoding import trainable_encoder
from fairpipe.fitting.options import FitOptions
from fairpipe.methods import all_methods, blocks, expand, method_named
from fairpipe.methods.auto.method import Auto
from fairpipe.methods.interface import Method
from fairpipe.progress import say
from fairpipe.tables import MISSING
from fairpipe.training.problem import Rows, TrainingParams
from fairpipe.training.tokens.params import Perturbation, TokenTrainingParams

ON_BINS = "on bins"  # a grid that a regression on a continuous attribute is compared with
WHOLE_DEV = "whole_dev"  # every dev row, where checkpoints are chosen on a draw of them
_MOST_COPIES = 10  # of a row of a rare cell
_LEAST_STEPS, _EVALUATIONS = 230, 8  # of a run that fine-tunes
# Worker processes take seconds to start, and a copy of the features.
_BLOCKS_FOR_WORKERS, _MOST_BYTES_FOR_WORKERS = 4, 2**29
# In fine-tuning each holds the weights, their gradients, Adam's moments and the activations.
_MOST_WORKERS, _WEIGHTS_IN_ALL_WORKERS = 4, 100_000_000


def check_method(method: str, continuous: bool = False) -> None:
    if method != EVERY_METHOD:
        method_named(method)
    if not continuous:
        return
    regressing = [
        name
        for name, kind in all_methods().items()
        if issubclass(kind, Perturbation)
        and kind.model_fields["direction"].default == "cross_entropy"
    ]
    if method not in regressing:
        raise FairpipeError(
            f"--continuous makes a protected head a regression, which {method} cannot do. Use "
            f"one of {', '.join(regressing)}; or leave out --continuous, and give --bins."
        )


def split_ids(dataset: Dataset, seed: int) -> RowIds:
    """The dataset's splits. If it has no dev rows, they are cut from train as a table's are."""
    units = np.arange(len(dataset)) if dataset.units is None else dataset.units
    cells = cells_of(dataset.labels, dataset.groups)
    splits = completed_splits(dataset.splits, cells, units, {TRAIN: 3, DEV: 1}, seed)
    ids = {split: np.flatnonzero(splits == split) for split in SPLITS if split in splits}
    return {DEV: ids[TRAIN]} | ids  # with a row or two in each cell, none can be held out


def planned_grids(dataset: Dataset, options: FitOptions) -> dict[str, list[Method]]:
    """With the plain model that each grid is measured against."""
    given = _default_grids(dataset, options.method) if options.grids is None else options.grids
    grids = {name: list(configs) for name, configs in given.items()}
    for name, configs in grids.items():
        if isinstance(configs[0], Auto):
            update = {"train_on_dev": dataset.dev_is_drawn}
            grids[name] = [config.model_copy(update=update) for config in configs]
    for plain in [plain_of(configs[0]) for configs in grids.values()]:
        if not any(plain in configs for configs in grids.values()):
            grids = {plain.name: [], **grids}
            grids[plain.name].insert(0, plain)
    return grids


def plain_of(config: Method) -> Method:
    """The same training with no fix."""
    if isinstance(config, Auto):
        return config.model_copy(update={"point": 0})
    if not config.trains_encoder:
        return method_named(PLAIN_METHOD)()
    return plain_of(method_named(config.baseline)()) if config.baseline else config


def config_name(config: Method) -> str:
    searched = [f"{field}={value}" for field, value in config if field in config.default_grid]
    return f"{config.name} ({', '.join(searched)})" if searched else config.name


def _default_grids(dataset: Dataset, method: str) -> dict[str, list[Method]]:
    names = [method]
    if method == EVERY_METHOD:
        frozen = [name for name, kind in all_methods().items() if kind.reads == "features"]
        names = [PLAIN_METHOD, *frozen, DEFAULT_METHOD]
    # A table has no pool beyond its train rows, unless fine-tuning draws one.
    grids = {
        name: [c for c in expand(method_named(name)) if c.trains_encoder or not c.needs_pool]
        for name in names
    }
    if dataset.shape[1] < 2:  # there is no gap to close
        plain = plain_of(grids[names[0]][0])
        return {plain.name: [plain]}
    if dataset.attribute is not None:
        regressing = [config.model_copy(update={"continuous": True}) for config in grids[method]]
        return {method: regressing, ON_BINS: grids[method]}
    return grids


def with_defaults(
    options: FitOptions,
    data: Rows,
    ids: RowIds,
    configs: list[Method],
    note: Callable[[list[str]], None],
) -> FitOptions:
    """With training params and a number of workers that suit the rows, unless params were given."""
    if options.training is not None:
        return options
    rows, compute = len(ids[TRAIN]), options.compute
    if configs[0].trains_encoder:
        assert data.texts is not None
        encoder, width, weights, notes = trainable_encoder(options.encoder, data.texts.tolist())
        note(notes)
        training = finetuning_for(rows, width)
        options = replace(options, training=training, token_encoder=encoder)
        workers = max(min(_MOST_WORKERS, _WEIGHTS_IN_ALL_WORKERS // weights, cpu_count()), 1)
        say(
            f"Fine-tuning {encoder.short_name} {len(configs)} time(s), for {training.epochs} "
            "epoch(s) each. If it is stopped, the same command goes on after the last finished run."
        )
    else:
        options = replace(options, training=training_for(rows))
        is_small = len(blocks(configs, compute.block_size())) < _BLOCKS_FOR_WORKERS
        workers = 1 if is_small or data.features.nbytes > _MOST_BYTES_FOR_WORKERS else cpu_count()
    compute = compute.model_copy(update={"workers": compute.workers or workers})
    return replace(options, compute=compute)


def finetuning_ids(dataset: Dataset, ids: RowIds, seed: int) -> RowIds:
    """The protected head and the checkpoints get rows whose group says nothing of their class.

    Those stand in for the paper's balanced sets. On the rows as they are, the head would learn the
    class as a clue to the group, and dev would reward a checkpoint for leaning on the group.
    """
    pool, dev = (_decorrelate_groups(dataset, ids[split], seed) for split in (TRAIN, DEV))
    return ids | {TRAIN_POOL: pool, DEV: dev, WHOLE_DEV: ids[DEV]}


def _decorrelate_groups(dataset: Dataset, ids: np.ndarray, seed: int) -> np.ndarray:
    ids = ids[dataset.groups[ids] != MISSING]
    if not len(ids):
        raise FairpipeError("fine-tuning needs train and dev rows that have a group. Add some.")
    labels, groups = dataset.labels[ids], dataset.groups[ids]
    weights = np.ones(len(ids)) if dataset.weights is None else dataset.weights[ids]
    cells = np.zeros(dataset.shape)
    np.add.at(cells, (labels, groups), weights / weights.sum())
    independent = cells.sum(axis=1)[labels] * cells.sum(axis=0)[groups]
    copies = (independent / cells[labels, groups]).clip(max=_MOST_COPIES)
    return ids[drawn_by_weight(weights * copies, seed)]


def drawn_by_weight(weights: np.ndarray, seed: int) -> np.ndarray:
    """Systematic resampling, which brings weights to the methods whose losses take none."""
    marks = (np.arange(len(weights)) + np.random.default_rng(seed).random()) * weights.mean()
    return np.searchsorted(np.cumsum(weights)[:-1], marks)


def training_for(rows: int) -> TrainingParams:
    """Small tables get smaller batches and more epochs, or they would see too few steps."""
    batch_size = int(np.clip(rows // 64, 16, 256))
    epochs = int(np.clip(800 // math.ceil(rows / batch_size), 12, 40))
    return TrainingParams(
        hidden=128, learning_rate=2e-3, batch_size=batch_size, epochs=epochs, patience=epochs // 2
    )


def finetuning_for(rows: int, width: int) -> TokenTrainingParams:
    """Small tables get smaller batches and more epochs, and wide encoders smaller steps."""
    batch_size = int(np.clip(rows // 100, 16, 64 if width <= 384 else 32))
    epochs = int(np.clip(math.ceil(_LEAST_STEPS / math.ceil(rows / batch_size)), 2, 10))
    return TokenTrainingParams(
        epochs=epochs,
        patience=epochs,
        evaluations_per_epoch=math.ceil(_EVALUATIONS / epochs),
        batch_size=batch_size,
        hidden=width,  # as in transformers' own heads
        # 3e-4 for the 128-wide BERT, and for BERT-base its authors' 3e-5
        encoder_learning_rate=min(3e-4 * (128 / width) ** 1.25, 2e-3),
        protected_epochs=5,
        checkpoint_by_dto=True,
    )
