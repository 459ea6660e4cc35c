"""`--continuous`: comparing the chosen model with plain fine-tuning and with training on bins."""

from dataclasses import replace
from typing import Any

import numpy as np

from fairpipe.auditing.jsonable import jsonable
from fairpipe.auditing.result import Audit
from fairpipe.data.dataset import DEV, TEST, Dataset
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.probes import MIN_PROBE_ROWS, probe_r2
from fairpipe.fitting.candidates import SearchResults, config_name, train_candidates
from fairpipe.fitting.final_evaluation import Evaluation, audit_test
from fairpipe.search.choice import choose


def check_probe_rows(dataset: Dataset) -> None:
    """Raise, before any training, if dev or test has too few rows for the probe."""
    dev, test = (int(dataset.sizes(split)[:, :-1].sum()) for split in (DEV, TEST))
    if min(dev, test) < MIN_PROBE_ROWS:
        raise FairpipeError(
            f"--continuous needs {MIN_PROBE_ROWS} dev and as many test rows with a value for its "
            f"probe, but there are {dev} and {test}. Add rows."
        )


def comparison(trained: SearchResults, test: Evaluation, index: int) -> dict[str, Any]:
    """Return each model's test scores, and the R² of probes for the attribute on its vectors."""
    plan, data, configs = trained.plan, trained.data, trained.plan.configs
    grid = [config.model_copy(update={"continuous": False}) for config in configs[1:]]
    bins_plan = replace(plan, grids={"bins": grid}, keep_weights=["bins"])
    on_bins = train_candidates(trained.dataset, bins_plan)
    candidates = on_bins.measure(on_bins.plan.configs)
    lowest_dto = min(candidates[1:], key=lambda candidate: candidate.dto)
    best = on_bins.plan.configs[choose(candidates, plan.goal).chosen.index or lowest_dto.index]
    dev_rows, test_rows = data.take(trained.dev), data.take(plan.rows[TEST])

    def probed(dev_vectors: np.ndarray, test_vectors: np.ndarray) -> dict[str, float]:
        assert dev_rows.attribute is not None and test_rows.attribute is not None
        return probe_r2(
            dev_vectors, dev_rows.attribute, test_vectors, test_rows.attribute, plan.seed
        )

    def row(name: str, model: Any, audit: Audit) -> dict[str, Any]:
        device = plan.compute.device
        vectors = [model.sentence_vectors(rows.texts, device) for rows in (dev_rows, test_rows)]
        return {
            "name": name,
            "macro_f1": jsonable(audit.intervals["macro_f1"]),
            "gap": jsonable(audit.judged.interval),
            "probe_r2": probed(*vectors),
        }

    binned, one_hot = on_bins.run_of[best], np.eye(trained.dataset.shape[0])
    binned_audit = audit_test(trained, binned.predictions[TEST])
    plain, chosen = (trained.run_of[configs[i]].predictor for i in (0, index))
    return {
        "label_r2": probed(one_hot[dev_rows.labels], one_hot[test_rows.labels])["linear"],
        "plain": row("plain", plain, test.plain),
        "bins": row(f"on bins: {config_name(best)}", binned.predictor, binned_audit),
        "chosen": row(f"chosen: {config_name(configs[index])}", chosen, test.chosen),
    }
