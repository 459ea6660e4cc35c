"""The training plan (configurations, rows and training params), and `fit`'s defaults for it."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import cpu_count

from fairpipe.data.dataset import DEV, TRAIN, TRAIN_POOL, Dataset, RowIds
from fairpipe.data.splitting import add_missing_splits, cells_of, resample_by_weight
from fairpipe.encoders.pretrained import count_truncated
from fairpipe.encoders.tokens import TokenEncoderParams
from fairpipe.encoders.tokens.hf_heads import hf_classifier_head
from fairpipe.encoders.tokens.params import TrainableTransformerParams
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.goal import Goal
from fairpipe.fitting import DEFAULT_METHOD, EVERY_METHOD, PLAIN_METHOD
from fairpipe.fitting.serving import truncation_notes
from fairpipe.methods import all_methods, blocks, expand, method_named
from fairpipe.methods.auto.method import Auto
from fairpipe.methods.interface import Method
from fairpipe.progress import say
from fairpipe.schema import Params
from fairpipe.search.store import RunStore
from fairpipe.tables import MISSING
from fairpipe.training.problem import TrainingParams
from fairpipe.training.tokens.params import TokenTrainingParams
from fairpipe.training.workers import ComputeParams

Grids = Mapping[str, Sequence[Method]]  # configurations, by the name used in reports
WHOLE_DEV = "whole_dev"  # all dev rows; fine-tuning picks checkpoints on a resample, DEV

_MAX_OVERSAMPLING = 10  # for the rows of a rare cell
_MIN_STEPS, _EVALUATIONS = 230, 8  # training steps and dev evaluations in a fine-tuning run
# Worker processes take seconds to start, and each needs memory of its own.
_MIN_BLOCKS_FOR_WORKERS, _MAX_VALUES_FOR_WORKERS = 4, 2**27
_MAX_FINETUNING_WORKERS, _MAX_TOTAL_PARAMETERS = 4, 100_000_000


@dataclass(frozen=True, kw_only=True)
class TrainingPlan:
    rows: RowIds  # any split but train, dev and train_pool is only scored
    grids: Grids
    training: Params = field(default_factory=TrainingParams)
    encoder: TokenEncoderParams | None = None  # for methods that train one
    goal: Goal = field(default_factory=Goal)
    seed: int = 0
    compute: ComputeParams = field(default_factory=ComputeParams)
    estimator: Any = None  # this and `classes` are as in `Problem`
    classes: np.ndarray | None = None
    store: RunStore | None = None
    keep_weights: Collection[str] = ()  # names of the grids whose runs keep their predictors

    @property
    def configs(self) -> list[Method]:
        """The distinct configurations, with the plain model first."""
        return prepend_plain([config for grid in self.grids.values() for config in grid])


def default_rows(dataset: Dataset, seed: int) -> RowIds:
    """Return the row ids by split. If there are no dev rows, split some off from train."""
    units = np.arange(len(dataset)) if dataset.units is None else dataset.units
    cells = cells_of(dataset.labels, dataset.groups)
    splits = add_missing_splits(dataset.splits, cells, units, {TRAIN: 3, DEV: 1}, seed)
    rows = {
        split: ids for split, ids in replace(dataset, splits=splits).row_ids.items() if len(ids)
    }
    return {DEV: rows[TRAIN]} | rows  # train serves as dev if it is too small to split


def default_grids(dataset: Dataset, method: str) -> Grids:
    names = [method]
    if method == EVERY_METHOD:
        frozen = [name for name, kind in all_methods().items() if kind.reads == "features"]
        names = [PLAIN_METHOD, *frozen, DEFAULT_METHOD]
    # Drop configurations that need a pool: a user's table has one only when fine-tuning.
    grids = {
        name: [c for c in expand(method_named(name)) if c.trains_encoder or not c.needs_pool]
        for name in names
    }
    first = grids[names[0]][0]
    if dataset.shape[1] < 2:  # there is no gap to close
        grids = {plain_config_for(first).name: [plain_config_for(first)]}
    elif dataset.attribute is not None:
        if getattr(first, "direction", None) != "cross_entropy":
            raise FairpipeError(
                f"--continuous makes a protected head a regression, which {method} cannot do. "
                "Leave out --method; or leave out --continuous, and give --bins."
            )
        grids = {method: [c.model_copy(update={"continuous": True}) for c in grids[method]]}
    return completed_grids(dataset, grids)


def completed_grids(dataset: Dataset, requested: Grids) -> Grids:
    """Check that each method suits the inputs, set `train_on_dev`, and add missing plain models."""
    grids = {name: list(grid) for name, grid in requested.items()}
    has_table = dataset.origin == "own" and dataset.features is not None
    for name, grid in grids.items():
        if grid[0].trains_encoder and (dataset.texts is None or has_table):
            raise FairpipeError(
                f"{name} trains a text encoder, so it reads texts and no features. Give it texts "
                "alone, or use a method on frozen features, such as auto."
            )
        if isinstance(grid[0], Auto):
            grid[:] = [
                c.model_copy(update={"train_on_dev": dataset.dev_split_is_random}) for c in grid
            ]
    for plain in [plain_config_for(grid[0]) for grid in grids.values()]:
        if not any(plain in grid for grid in grids.values()):
            grids = {plain.name: [], **grids}
            grids[plain.name].insert(0, plain)
    return grids


def plain_config_for(config: Method) -> Method:
    """Return the configuration that trains in the same way, but with no fairness correction."""
    if isinstance(config, Auto):
        return config.model_copy(update={"point": 0})
    if not config.trains_encoder:
        return method_named(PLAIN_METHOD)()
    return plain_config_for(method_named(config.baseline)()) if config.baseline else config


def prepend_plain(configs: Sequence[Method]) -> list[Method]:
    return list(dict.fromkeys([plain_config_for(configs[0]), *configs]))


def configure_heads(dataset: Dataset, plan: TrainingPlan) -> TrainingPlan:
    """Return the plan with training params and a number of workers that suit frozen features."""
    matrices = [part for part in (dataset.features, dataset.vectors) if part is not None]
    is_large = sum(math.prod(part.shape) for part in matrices) > _MAX_VALUES_FOR_WORKERS
    is_quick = len(blocks(plan.configs, plan.compute.block_size())) < _MIN_BLOCKS_FOR_WORKERS
    compute = plan.compute.model_copy(update={"workers": 1 if is_large or is_quick else None})
    return replace(plan, training=default_training(len(plan.rows[TRAIN])), compute=compute)


def default_training(rows: int) -> TrainingParams:
    """Small tables get smaller batches and more epochs, or they would see too few steps."""
    batch_size = int(np.clip(rows // 64, 16, 256))
    epochs = int(np.clip(800 // math.ceil(rows / batch_size), 12, 40))
    return TrainingParams(
        hidden=128, learning_rate=2e-3, batch_size=batch_size, epochs=epochs, patience=epochs // 2
    )


def configure_finetuning(
    dataset: Dataset, plan: TrainingPlan, name: str
) -> tuple[Dataset, TrainingPlan]:
    """Return the dataset with notes on the encoder `name`, and the plan for fine-tuning it."""
    if name == "hashing":
        raise FairpipeError(
            "this method trains the encoder, and hashing has no weights to train. Name a Hugging "
            "Face model or a folder as the encoder."
        )
    encoder = TrainableTransformerParams.named(name).with_model_defaults()
    tokeniser, network = encoder.load_full_vocabulary()
    notes = truncation_notes(count_truncated(tokeniser, dataset.texts or [], encoder.max_tokens))
    if not hf_classifier_head(network.config, encoder.pooling):
        kind = f"{encoder.pooling}-pooled {network.config.model_type}"
        notes.append(f"{encoder.short_name} is a {kind}: `fairpipe export` will not take it")
    training = default_finetuning(len(plan.rows[TRAIN]), network.config.hidden_size)
    say(
        f"Fine-tuning {encoder.short_name} {len(plan.configs)} time(s), for {training.epochs} "
        "epoch(s) each. If it is stopped, the same command goes on after the last finished run."
    )
    max_workers = min(_MAX_FINETUNING_WORKERS, _MAX_TOTAL_PARAMETERS // network.num_parameters())
    compute = plan.compute.model_copy(update={"workers": max(min(max_workers, cpu_count()), 1)})
    # Resample so that class and group are independent, as in the paper's balanced sets. Otherwise
    # the protected head would infer the group from the class, and dev would reward using the group.
    rows = plan.rows | {
        TRAIN_POOL: decorrelate_groups(dataset, plan.rows[TRAIN], plan.seed),
        DEV: decorrelate_groups(dataset, plan.rows[DEV], plan.seed),
        WHOLE_DEV: plan.rows[DEV],
    }
    plan = replace(plan, rows=rows, training=training, encoder=encoder, compute=compute)
    return dataset.with_notes(*notes), plan


def default_finetuning(rows: int, width: int) -> TokenTrainingParams:
    """Small tables get smaller batches and more epochs, and wide encoders a lower learning rate."""
    batch_size = int(np.clip(rows // 100, 16, 64 if width <= 384 else 32))
    epochs = int(np.clip(math.ceil(_MIN_STEPS / math.ceil(rows / batch_size)), 2, 10))
    return TokenTrainingParams(
        epochs=epochs,
        patience=epochs,
        evaluations_per_epoch=math.ceil(_EVALUATIONS / epochs),
        batch_size=batch_size,
        hidden=width,  # as in transformers' own heads
        # 3e-4 for the 128-wide BERT; for BERT-base, about the 3e-5 that its authors use
        encoder_learning_rate=min(3e-4 * (128 / width) ** 1.25, 2e-3),
        protected_epochs=5,
        checkpoint_by_dto=True,
    )


def decorrelate_groups(dataset: Dataset, ids: np.ndarray, seed: int) -> np.ndarray:
    """Resample the rows of `ids` that have a group, to make class and group independent."""
    ids = ids[dataset.groups[ids] != MISSING]
    if not len(ids):
        raise FairpipeError("fine-tuning needs train and dev rows that have a group. Add some.")
    labels, groups = dataset.labels[ids], dataset.groups[ids]
    weights = np.ones(len(ids)) if dataset.weights is None else dataset.weights[ids]
    cells = np.zeros(dataset.shape)
    np.add.at(cells, (labels, groups), weights / weights.sum())
    independent = cells.sum(axis=1)[labels] * cells.sum(axis=0)[groups]
    oversampling = (independent / cells[labels, groups]).clip(max=_MAX_OVERSAMPLING)
    return ids[resample_by_weight(weights * oversampling, seed)]
