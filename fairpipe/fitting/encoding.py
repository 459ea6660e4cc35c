"""From a dataset to what the methods read: common categories, scaled scores, texts' vectors."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fairpipe.data.dataset import DEV, TRAIN, Dataset, RowIds
from fairpipe.data.scaling import Scaling
from fairpipe.data.source import InputColumns, ScoreColumns, common_categories
from fairpipe.encoders import encode
from fairpipe.encoders.hashing import HashingParams
from fairpipe.encoders.pretrained import count_truncated
from fairpipe.encoders.tokens.params import TrainableTransformerParams
from fairpipe.encoders.tokens.stock_heads import stock_head
from fairpipe.errors import FairpipeError
from fairpipe.fitting.head import dense_features, dense_table
from fairpipe.fitting.options import FitOptions
from fairpipe.fitting.serving import truncation_notes, with_vectors
from fairpipe.fitting.text_encoder import text_encoder
from fairpipe.methods.interface import Method
from fairpipe.progress import say
from fairpipe.tables import MISSING
from fairpipe.training.problem import Rows


def encoded(
    dataset: Dataset,
    ids: RowIds,
    configs: Sequence[Method],
    options: FitOptions,
    note: Callable[[list[str]], None],
) -> Dataset:
    """With vectors for its texts, and a `source` that can read new rows in the same way."""
    seen, source = np.concatenate([ids[TRAIN], ids[DEV]]), dataset.source or InputColumns()
    if configs[0].trains_encoder:
        if dataset.texts is None or (dataset.source and dataset.features is not None):
            raise FairpipeError(
                f"{configs[-1].name} trains a text encoder, so it reads texts and no features. "
                "Give it texts alone, or use a method on frozen features, such as auto."
            )
        return dataset
    if source.features and not source.wrapped:
        units = np.arange(len(dataset)) if dataset.units is None else dataset.units
        table, features, notes = common_categories(dataset.features, source.features, seen, units)
        source = source.model_copy(update={"features": features})
        dataset = replace(dataset, features=table, source=source)
        note(notes)
    if source.scores and dataset.scores is not None:
        given = source.scores
        scores = given.fitted(dataset.scores[seen], dataset.labels[seen], options.goal.positive)
        source = source.model_copy(update={"scores": scores})
        dataset = replace(dataset, source=source)
        note(_score_notes(given, scores, dataset.class_names))
    has_vectors = dataset.vectors is not None or (
        dataset.features is not None and not dataset.source
    )
    needs_numbers = any(config.reads == "features" for config in configs)
    # `auto` hashes words itself, and keeps them sparse.
    if dataset.texts is None or has_vectors or (options.encoder == "hashing" and not needs_numbers):
        return dataset

    encoder, device = text_encoder(options.encoder), options.compute.device
    inputs, loaded = dataset.inputs, encoder.load(device)
    assert inputs.texts is not None
    say(f"Encoding the texts with {encoder.params.label}")
    vectors = with_vectors(
        inputs, lambda texts: encode(texts, encoder.params, device=device)
    ).vectors
    note(truncation_notes(loaded.count_truncated(list(inputs.texts.flat))))
    source = source.model_copy(update={"encoder": encoder.model_dump(mode="json")})
    return replace(dataset, vectors=vectors, source=source)


def training_rows(
    dataset: Dataset, ids: RowIds, configs: Sequence[Method], options: FitOptions
) -> tuple[Rows, Scaling | None]:
    """Every row with the parts that these methods read, and the scaling of a user's table."""
    reads, inputs, source = {config.reads for config in configs}, dataset.inputs, dataset.source
    if source and source.scores and inputs.scores is not None:
        inputs = replace(inputs, scores=source.scores.logits(inputs.scores))
    features, scaling = np.empty((len(dataset), 0), np.float32), None
    if "features" in reads and not source:  # a corpus's features are used as they are
        features = dataset.features if dataset.vectors is None else dataset.vectors
    elif "features" in reads:
        if (table := dense_table(inputs)) is not None:
            scaling = Scaling.fit(
                table[ids[TRAIN]], np.array(inputs.levels or [0] * table.shape[1])
            )
        features = dense_features(inputs, scaling)
    elif "texts" in reads and any(MISSING in dataset.groups[rows] for rows in ids.values()):
        features = HashingParams(width=512).load().encode(dataset.texts or [])  # to guess groups by

    weights = dataset.weights
    if weights is not None and options.estimator is None:  # a user's estimator may mind the scale
        seen = weights[np.concatenate([ids[TRAIN], ids[DEV]])]
        weights = weights / seen.mean() if np.ptp(seen) else None
    rows = Rows(
        features=features,
        labels=dataset.labels,
        groups=dataset.groups,
        texts=np.array(dataset.texts, object) if "texts" in reads else None,
        units=dataset.units,
        weights=weights,
        attribute=dataset.attribute,
        inputs=inputs if "inputs" in reads else None,
    )
    return rows, scaling


def trainable_encoder(
    name: str, texts: list[str]
) -> tuple[TrainableTransformerParams, int, int, list[str]]:
    """Its params, its width, its number of weights, and notes. `name` may end in @revision."""
    if name == "hashing":
        raise FairpipeError(
            "this method trains the encoder, and hashing has no weights to train. Name a Hugging "
            "Face model or a folder as the encoder."
        )
    params = TrainableTransformerParams.named(name).as_declared()
    tokeniser, network = params.load_whole()
    notes = truncation_notes(count_truncated(tokeniser, texts, params.max_tokens))
    if not stock_head(network.config, params.pooling):
        notes.append(
            f"{params.short_name} is a {params.pooling}-pooled {network.config.model_type}: "
            "`fairpipe export` will not take it"
        )
    return params, network.config.hidden_size, network.num_parameters(), notes


def _score_notes(given: ScoreColumns, fitted: ScoreColumns, classes: list[str]) -> list[str]:
    if fitted.threshold is None:
        pairs = zip(fitted.columns, classes, strict=True)
        return ["the scores were read as " + ", ".join(f"{a!r} for {b!r}" for a, b in pairs)]
    if given.threshold is None and fitted.knots:
        return [
            f"the scores are no probabilities, so the given model is taken to decide at "
            f"{fitted.threshold:g}, its best single threshold. Give the real one with --threshold"
        ]
    return []
