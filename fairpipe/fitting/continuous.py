"""`fit --continuous`: the regression beside plain fine-tuning and training on bins, on test."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairpipe.auditing.question import Question
from fairpipe.auditing.report import interval_cell
from fairpipe.auditing.scores import Audit
from fairpipe.auditing.values import json_interval
from fairpipe.data.dataset import DEV, TEST, Dataset
from fairpipe.data.inputs import Inputs
from fairpipe.errors import FairpipeError
from fairpipe.fitting.found import Decider, Found
from fairpipe.fitting.head import Head, joined_texts
from fairpipe.fitting.held_out import HeldOutScores, score_on_test
from fairpipe.reporting.document import Row, Table
from fairpipe.training.recovery import LEAST_ROWS, recovered_variance


@dataclass(frozen=True)
class Compared:
    name: str
    audit: Audit  # over the bins
    probes: dict[str, float]  # R² of the value


@dataclass(frozen=True)
class ContinuousScores:
    models: dict[str, Compared]  # plain, bins and chosen
    from_label: float  # R² of the value from the class alone

    def table(self, column: str) -> Table:
        rows: list[Row] = [
            [
                one.name,
                interval_cell(one.audit.intervals["macro_f1"]),
                interval_cell(one.audit.judged.interval),
                one.probes["linear"],
                one.probes["mlp"],
            ]
            for one in self.models.values()
        ]
        caption = (
            f"On test. The gap is over the bins of {column!r}. A probe learns its value from the "
            "sentence vectors of dev: an R² of 0 means that it recovers nothing. The true class "
            f"alone gives {self.from_label:.3f}."
        )
        return Table(["model", "macro_f1", "gap", "linear probe R²", "MLP probe R²"], rows, caption)

    def to_dict(self) -> dict[str, Any]:
        return {"label_r2": self.from_label} | {
            role: {
                "name": one.name,
                "macro_f1": json_interval(one.audit.intervals["macro_f1"]),
                "gap": json_interval(one.audit.judged.interval),
                "probe_r2": one.probes,
            }
            for role, one in self.models.items()
        }


def check_probe_rows(dataset: Dataset) -> None:
    """Before training, so that it is not wasted."""
    known = [int(dataset.sizes(split)[:, :-1].sum()) for split in (DEV, TEST)]
    if min(known) < LEAST_ROWS:
        raise FairpipeError(
            f"--continuous needs {LEAST_ROWS} dev and {LEAST_ROWS} test rows with a value for its "
            f"probe, but there are {known[0]} and {known[1]}. Add rows."
        )


def score_continuous(
    dataset: Dataset, inputs: Inputs, found: Found, test: HeldOutScores, asked: Question, seed: int
) -> ContinuousScores:
    assert dataset.attribute is not None and found.on_bins is not None
    ids = dataset.row_ids
    values = {split: dataset.attribute[ids[split]] for split in (DEV, TEST)}

    def recovered(dev: np.ndarray, test: np.ndarray) -> dict[str, float]:
        return recovered_variance(dev, values[DEV], test, values[TEST], seed)

    def probed(head: Decider) -> dict[str, float]:
        assert isinstance(head, Head) and head.finetuned
        texts = (joined_texts(inputs[ids[split]]).tolist() for split in (DEV, TEST))
        return recovered(*(head.finetuned.sentence_vectors(one, head.device) for one in texts))

    name, on_bins = found.on_bins
    predictions = on_bins.decide(inputs[ids[TEST]])[0].argmax(axis=1)
    bins_audit = score_on_test(dataset, predictions, predictions, asked).chosen
    chosen = found.names[found.decision.index]
    models = {
        "plain": Compared(found.names[0], test.plain, probed(found.plain)),
        "bins": Compared(f"on bins: {name}", bins_audit, probed(on_bins)),
        "chosen": Compared(f"chosen: {chosen}", test.chosen, probed(found.decider)),
    }
    classes = np.eye(dataset.shape[0])[dataset.labels]
    return ContinuousScores(models, recovered(classes[ids[DEV]], classes[ids[TEST]])["linear"])
