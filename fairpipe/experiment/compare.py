"""`fairpipe compare`: the pipeline's repeats on one table, and one page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairpipe.errors import FairpipeError
from fairpipe.experiment.corpus import prepare_corpora
from fairpipe.experiment.params import (
    OwnDatasetParams,
    PipelineParams,
    ProfileParams,
    as_param_errors,
)
from fairpipe.experiment.plan import params_key, plan_searches
from fairpipe.experiment.repeat import Repeat, run_repeat
from fairpipe.fitting import EVERY_METHOD, PLAIN_METHOD
from fairpipe.hardware import device_name
from fairpipe.methods import all_methods, method_named
from fairpipe.progress import say
from fairpipe.records import REPEAT, RecordFolder
from fairpipe.reporting.comparison import write_comparison
from fairpipe.search.store import RunStore
from fairpipe.training.workers import ComputeParams


def compare(
    own: dict[str, Any], methods: Sequence[str], seeds: Sequence[int], device: str, out: Path
) -> str:
    """Write records, results.csv and index.html in `out`, and return the table as text.

    `own` has the same keys as an entry under `own` in params.yaml.
    """
    sweep = {"only": _frozen_methods(methods)}
    with as_param_errors():
        params = PipelineParams(
            own={"data": OwnDatasetParams.model_validate(own | {"sweep": sweep})},
            active=ProfileParams(seeds=list(seeds)),
            compute=ComputeParams(device=device_name(device)),
        )
    searches = plan_searches(params)
    key, folder = params_key(params, searches), RecordFolder(out / "records")
    corpora = prepare_corpora(params, searches)
    folder.path.mkdir(parents=True, exist_ok=True)  # so that a bad --out fails before training
    for seed in seeds:
        folder.write(REPEAT, run_repeat(Repeat(params, seed, key, RunStore()), searches, corpora))
    for file in folder.stale([key], seeds):
        file.unlink()
    return write_comparison(folder.read(), out)


def _frozen_methods(names: Sequence[str]) -> list[str]:
    """The named methods and the plain model. No names, or `all`, mean all on frozen features."""
    frozen = [name for name, method in all_methods().items() if not method.trains_encoder]
    for method in map(method_named, {*names} - {EVERY_METHOD}):
        if method.trains_encoder:
            raise FairpipeError(
                f"{method.name} trains the encoder, and `compare` is for frozen features. Use "
                f"`fit --method {method.name}`, or a `finetune` section under `own` in params.yaml."
            )
        if method.model_fields and not method.default_grid:
            say(
                f"fairpipe: note: {method.name} has no `default_grid`, so its one configuration is "
                f"{method()}. Give the class one, and it is searched as the other methods are."
            )
    if not names or EVERY_METHOD in names:
        return [name for name in frozen if name != "auto_ngrams"]  # identical to `auto` here
    return [PLAIN_METHOD, *names]
