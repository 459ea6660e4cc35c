"""The test scores of fixed configurations, through the pipeline's own steps."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from fairpipe.evaluation.metrics import Scores
from fairpipe.evaluation.records import Run
from fairpipe.experiment import prepare
from fairpipe.experiment.finetune import finetune_settings
from fairpipe.experiment.finetune_params import BASELINE, Plan
from fairpipe.experiment.heads import Request
from fairpipe.experiment.study import Study
from fairpipe.experiment.train import Dataset
from fairpipe.methods import method_named
from fairpipe.schema import Params


class Fixed(Params):
    """A configuration that is named outright, since dev's winner can flip between processors."""

    dataset: str
    setting: str
    method: str
    config: dict[str, Any] = {}  # noqa: RUF012
    expected: dict[str, tuple[float, float]] = {}  # noqa: RUF012  metric: value, tolerance


def prepare_data(study: Study, checks: Sequence[Fixed]) -> None:
    for dataset in dict.fromkeys(check.dataset for check in checks):
        prepare.filter_corpus(study, dataset)
        prepare.split(study, dataset)
        if not study.params.is_finetuned(dataset):
            prepare.encode(study, dataset)


def score(study: Study, checks: Sequence[Fixed], seeds: list[int]) -> list[list[Scores]]:
    """[check][seed]"""
    by_setting = defaultdict(list)
    for index, check in enumerate(checks):
        by_setting[check.dataset, check.setting].append(index)
    scores = {}
    for (name, setting), indices in by_setting.items():
        dataset = Dataset(study, name)
        train = _token_runs if study.params.is_finetuned(name) else _head_runs
        trained = train(dataset, setting, [checks[index] for index in indices], seeds)
        test = dataset.truth(setting, "test")
        for index, runs in zip(indices, trained, strict=True):
            scores[index] = [test.scores(run.predictions["test"]) for run in runs]
    return [scores[index] for index in range(len(checks))]


def _head_runs(
    dataset: Dataset, setting: str, checks: list[Fixed], seeds: list[int]
) -> list[list[Run]]:
    requests = [
        [Request(setting, c.method, method_named(c.method)(**c.config), seed) for seed in seeds]
        for c in checks
    ]
    runs = dataset.heads.runs((request for row in requests for request in row), dataset.name)
    return [[runs[request] for request in row] for row in requests]


def _token_runs(
    dataset: Dataset, setting: str, checks: list[Fixed], seeds: list[int]
) -> list[list[Run]]:
    params = dataset.study.params
    finetune = params.all_datasets[dataset.name].finetune
    assert finetune is not None
    epsilons = {c.method: [c.config["epsilon"]] for c in checks if c.method != BASELINE}
    plan = Plan(epsilons=epsilons, control=False, repeated=[BASELINE, *epsilons])
    finetune = finetune.model_copy(update={"plans": {setting: plan}, "inlp_directions": []})
    splits = {setting: dataset.splits[setting]}
    runs, _ = finetune_settings(dataset.corpus, splits, finetune, seeds, params.compute)[setting]
    by_name = {(run.method, run.seed): run for run in runs}
    return [[by_name[check.method, seed] for seed in seeds] for check in checks]
