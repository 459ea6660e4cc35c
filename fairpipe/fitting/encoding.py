"""Fitting the preprocessing of a dataset's columns and texts. Test rows do not affect it."""

from dataclasses import replace
from functools import partial

import numpy as np

from fairpipe.data.dataset import DEV, TRAIN, Dataset, RowIds
from fairpipe.data.inputs import MIN_UNITS
from fairpipe.data.scaling import MAX_LEVELS
from fairpipe.encoders import encode
from fairpipe.errors import FairpipeError
from fairpipe.fitting.plan import TrainingPlan
from fairpipe.fitting.serving import truncation_notes, with_vectors
from fairpipe.fitting.text_encoder import text_encoder
from fairpipe.progress import say
from fairpipe.tables.strings import quoted


def encode_columns(dataset: Dataset, rows: RowIds, positive: int | None = None) -> Dataset:
    """Drop rare categories, and fit the scale and threshold of a repair's scores."""
    fit_ids, columns, notes = np.concatenate([rows[TRAIN], rows[DEV]]), dataset.columns, []
    table, units, score_columns = dataset.features, dataset.units, columns.scores
    if any(columns.levels) and units is not None:
        columns, table = columns.without_rare_categories(table, fit_ids, units)
        pairs = zip(dataset.columns.features, columns.features, strict=True)
        if changed := [new.name for old, new in pairs if new != old]:
            notes.append(
                f"rare categories of {quoted(changed)} are read as missing, so that a model holds "
                f"no private text. A category needs {MIN_UNITS} distinct rows or units, and a "
                f"column keeps at most {MAX_LEVELS}"
            )
    if score_columns and dataset.scores is not None:
        if len(score_columns.columns) == 1 and positive is None:
            raise FairpipeError(
                f"a single --score is one class's. Name one of {quoted(dataset.class_names)} with "
                "--positive."
            )
        scores = score_columns.fitted(dataset.scores[fit_ids], dataset.labels[fit_ids], positive)
        columns = columns.model_copy(update={"scores": scores})
        if scores.threshold is None:
            meanings = map("{!r} for {!r}".format, scores.columns, dataset.class_names)
            notes.append(f"the scores were read as {', '.join(meanings)}")
        elif score_columns.threshold is None and scores.knots:
            notes.append(
                "the scores are not probabilities, so the given model is taken to decide at its "
                f"best single threshold, {scores.threshold:g}. Give the real one with --threshold"
            )
    return replace(dataset, features=table, columns=columns).with_notes(*notes)


def encode_texts(dataset: Dataset, plan: TrainingPlan, name: str) -> Dataset:
    """Return the dataset with its texts embedded by the frozen encoder `name`."""
    builds_ngrams = all(config.reads == "inputs" for config in plan.configs)  # as `auto` does
    inputs, device = dataset.inputs, plan.compute.device
    if inputs.texts is None or (name == "hashing" and builds_ngrams):
        return dataset
    encoder, texts = text_encoder(name), list(inputs.texts.flat)
    say(f"Encoding the texts with {encoder.params.label}")
    vectors = with_vectors(inputs, partial(encode, params=encoder.params, device=device)).vectors
    columns = dataset.columns.model_copy(update={"encoder": encoder.model_dump(mode="json")})
    notes = truncation_notes(encoder.load(device).count_truncated(texts))
    return replace(dataset, vectors=vectors, columns=columns).with_notes(*notes)
