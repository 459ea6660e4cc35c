"""The plan for a method that trains the encoder, on a table that nobody has balanced."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from joblib import cpu_count

from fairpipe.data.dataset import DEV, TRAIN, TRAIN_POOL, RowIds
from fairpipe.data.inputs import Inputs
from fairpipe.encoders.hashing import HashingParams
from fairpipe.encoders.hub import load_pretrained
from fairpipe.encoders.tokens.params import TrainableTransformerParams
from fairpipe.encoders.tokens.stock_heads import stock_head
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.records import Run
from fairpipe.fitting.finetuning_time import estimate_seconds
from fairpipe.fitting.head import Head, joined_texts
from fairpipe.fitting.inputs import truncation_notes
from fairpipe.fitting.plan import Plan, drawn_by_weight
from fairpipe.methods import expand, method_named
from fairpipe.methods.base import Method
from fairpipe.progress import duration, say
from fairpipe.search.runner import Runner, predictor_of
from fairpipe.search.store import RunStore
from fairpipe.tables import MISSING
from fairpipe.training.problem import Rows
from fairpipe.training.token_params import TokenTrainingParams
from fairpipe.training.token_predictor import TokenPredictor
from fairpipe.training.token_standalone import StandaloneTransformer
from fairpipe.training.workers import ComputeParams

_WHOLE_DEV = "whole_dev"
_MOST_COPIES = 10  # of a row of a rare cell
_LEAST_STEPS, _LOOKS = 230, 8  # of a run
# Each worker holds the weights, their gradients, Adam's two moments and a batch's activations.
_MOST_WORKERS, _WEIGHTS_IN_ALL_WORKERS = 4, 100_000_000
_COUNTING_TEXTS = 2048


@dataclass(frozen=True)
class Finetuning:
    encoder: TrainableTransformerParams
    width: int
    weight_count: int
    notes: list[str]
    continuous: bool = False

    @classmethod
    def of(cls, encoder: str, inputs: Inputs, method: str, continuous: bool = False) -> Self:
        """`encoder` is a local folder, or a Hugging Face model as name[@revision]."""
        if inputs.parts.keys() != {"texts"}:
            raise FairpipeError(
                f"{method} trains a text encoder, so it reads texts and no features. Give it texts "
                "alone, or use a method on frozen features, such as perturb_sentence or auto."
            )
        if encoder == "hashing":
            raise FairpipeError(
                f"{method} trains the encoder, and hashing has no weights to train. Name a Hugging "
                "Face model or a folder as the encoder."
            )
        model, _, revision = (encoder, "", "") if Path(encoder).is_dir() else encoder.partition("@")
        params = TrainableTransformerParams(model=model, revision=revision or None).pinned()
        tokeniser, network, limit = load_pretrained(model, params.revision, params.max_tokens)
        texts = joined_texts(inputs).tolist()
        chunks = (texts[at : at + _COUNTING_TEXTS] for at in range(0, len(texts), _COUNTING_TEXTS))
        cut = (tokeniser(chunk, truncation=True, max_length=limit + 1) for chunk in chunks)
        notes = truncation_notes(sum(len(ids) > limit for one in cut for ids in one["input_ids"]))
        if head := stock_head(network.config):
            form = {"pooling": "cls", "head_activation": head.activation}
            params = params.model_copy(update=form)
        else:
            notes.append(
                f"{params.short_name} is a {network.config.model_type} model: it is mean-pooled, "
                "and `fairpipe export` will not take it"
            )
        return cls(params, network.config.hidden_size, network.num_parameters(), notes, continuous)

    def plan(
        self,
        inputs: Inputs,
        rows: Rows,
        ids: RowIds,
        shape: tuple[int, int],
        method: str,
        seed: int,
        store: RunStore | None,
        device: str,
    ) -> Plan:
        """It also says how long that will take."""
        data = replace(rows, texts=joined_texts(inputs))
        if MISSING in rows.groups:  # the runner guesses such groups from features
            words = HashingParams(width=512).load().encode(joined_texts(inputs).tolist())
            data = replace(data, features=words)
        splits = {
            TRAIN: drawn_by_weight(ids[TRAIN], data.take(ids[TRAIN]).weights, seed),
            TRAIN_POOL: untied(data, ids[TRAIN], shape, seed),
            DEV: untied(data, ids[DEV], shape, seed),
            _WHOLE_DEV: ids[DEV],
        }
        plain, searched = method_named(plain_method(method))(), expand(method_named(method))
        on_bins: list[Method] = []
        if self.continuous:
            on_bins = searched
            searched = [one.model_copy(update={"continuous": True}) for one in on_bins]
        configs = list(dict.fromkeys([plain, *searched]))

        fitting = min(_MOST_WORKERS, _WEIGHTS_IN_ALL_WORKERS // self.weight_count, cpu_count())
        workers = max(fitting, 1) if device == "cpu" else 1
        training = training_for(len(ids[TRAIN]), self.width)
        compute = ComputeParams(device=device, workers=workers)
        runner = Runner(data, shape, {"": splits}, training, compute, store, self.encoder)
        every = [*configs, *on_bins]
        say(
            f"Fine-tuning {self.encoder.short_name} {len(every)} time(s), for {training.epochs} "
            f"epoch(s) each: about {duration(estimate_seconds(runner, every))} in all. If it is "
            "stopped, the same command goes on after the last finished run."
        )

        def head_of(run: Run) -> Head:
            trained = predictor_of(run)
            if isinstance(trained, TokenPredictor):
                trained = StandaloneTransformer.of(trained)
            return Head(None, trained, 1.0, np.zeros(shape[0]), device)

        return Plan(runner, configs, head_of, _WHOLE_DEV, tuple(on_bins))


def plain_method(method: str) -> str:
    """The fine-tuning without a fix that `method` is measured from."""
    return method_named(method).baseline or method


def untied(data: Rows, ids: np.ndarray, shape: tuple[int, int], seed: int) -> np.ndarray:
    """The rows that have a group, drawn so that it says nothing of the class.

    They stand in for the paper's balanced sets. On tied rows, the protected head would learn the
    class as a clue to the group, and dev would reward a checkpoint for leaning on the group.
    """
    ids = ids[data.groups[ids] != MISSING]
    if not len(ids):
        raise FairpipeError("fine-tuning needs train and dev rows that have a group. Add some.")
    rows = data.take(ids)
    weights = np.ones(len(ids)) if rows.weights is None else rows.weights
    cells = np.zeros(shape)
    np.add.at(cells, (rows.labels, rows.groups), weights / weights.sum())
    independent = cells.sum(axis=1)[rows.labels] * cells.sum(axis=0)[rows.groups]
    copies = (independent / cells[rows.labels, rows.groups]).clip(max=_MOST_COPIES)
    return drawn_by_weight(ids, weights * copies, seed)


def training_for(rows: int, width: int) -> TokenTrainingParams:
    """Small tables get smaller batches and more epochs, and wide encoders smaller steps."""
    batch_size = int(np.clip(rows // 100, 16, 64 if width <= 384 else 32))
    epochs = int(np.clip(math.ceil(_LEAST_STEPS / math.ceil(rows / batch_size)), 2, 10))
    return TokenTrainingParams(
        epochs=epochs,
        patience=epochs,
        looks_per_epoch=math.ceil(_LOOKS / epochs),
        batch_size=batch_size,
        hidden=width,  # as in transformers' own heads
        # 3e-4 for the 128-wide BERT, and for BERT-base its authors' 3e-5
        encoder_learning_rate=min(3e-4 * (128 / width) ** 1.25, 2e-3),
        protected_epochs=5,
        checkpoint_by_dto=True,
    )
