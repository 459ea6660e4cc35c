"""Wang et al.'s token-level experiments: baseline, grids of ε, repeats over seeds, and probes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairpipe.corpora import Corpus
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.metrics import Scores, count_table
from fairpipe.evaluation.records import Choice, Config, Run
from fairpipe.experiment.finetune_inlp import InlpJob, project_and_refit
from fairpipe.experiment.finetune_jobs import CorpusRunner, run_stored
from fairpipe.experiment.finetune_params import BASELINE, INLP, MAIN, FinetuneParams
from fairpipe.experiment.finetune_probes import ProbeJob, probe_groups
from fairpipe.training.store import source_digest
from fairpipe.training.token_batches import WITHHELD, TokenCorpus
from fairpipe.training.token_protected import ProtectedJob, pretrain_protected_head
from fairpipe.training.token_trainer import TokenJob, checkpoint_rank, train_tokens
from fairpipe.training.workers import ComputeParams

Splits = Mapping[str, dict[str, np.ndarray]]  # row ids, by setting and split
PROBED = (BASELINE, MAIN)


def finetune_settings(
    corpus: Corpus, splits: Splits, params: FinetuneParams, seeds: list[int], compute: ComputeParams
) -> dict[str, tuple[list[Run], dict[str, Choice]]]:
    """Each setting's runs, and the configuration that dev chose for each method.

    Grids are trained with `seeds[0]`, and the choices of a plan's `repeated` methods with the other
    seeds too. Stored runs are not trained again.
    """
    _check(corpus, splits, params)
    plans = {setting: params.plans[setting] for setting in splits}
    study = _Study(corpus, splits, params, seeds, compute)
    first, others = seeds[0], seeds[1:]

    # Every seed's baseline comes first, because it sets that seed's accuracy floor.
    baselines = [
        Trial(setting, BASELINE, 0.0, seed)
        for setting, plan in plans.items()
        for seed in (seeds if plan.repeated else [first])
    ]
    study.train("Fine-tuning", baselines)
    searched = [
        Trial(setting, method, epsilon, first)
        for setting in plans
        for method, grid in params.grids(setting).items()
        for epsilon in grid
    ]
    study.train("Sweeping ε", searched)
    study.run_inlp({(setting, first): sorted(set(params.inlp_directions)) for setting in plans})

    choices = {setting: study.choose(setting) for setting in plans}
    repeats = [
        Trial(setting, method, choices[setting][method].config["epsilon"], seed)
        for setting, plan in plans.items()
        for method in params.grids(setting)
        if method in plan.repeated
        for seed in others
    ]
    study.train("Repeating over seeds", repeats)
    study.run_inlp(
        {
            (setting, seed): [choices[setting][INLP].config["directions"]]
            for setting, plan in plans.items()
            if INLP in plan.repeated
            for seed in others
        }
    )
    study.probe(choices)
    return {setting: (study.finished(setting), choices[setting]) for setting in plans}


class Trial(NamedTuple):
    setting: str
    method: str
    size: float  # ε, or the number of directions that INLP removes
    seed: int


class _Study:
    """The runs so far. Only `probe` sees the labels and groups of test rows."""

    def __init__(
        self,
        corpus: Corpus,
        splits: Splits,
        params: FinetuneParams,
        seeds: list[int],
        compute: ComputeParams,
    ) -> None:
        assert corpus.texts is not None
        self.corpus, self.splits, self.params = corpus, splits, params
        self.first_seed, self.compute = seeds[0], compute
        tokens, encoder = params.encoder.load(corpus.texts)
        is_test = corpus.splits == "test"
        self.labels = np.where(is_test, WITHHELD, corpus.labels)
        self.groups = np.where(is_test, WITHHELD, corpus.groups)
        shared = TokenCorpus(tokens, self.labels, self.groups, corpus.shape, encoder)
        self.runner = CorpusRunner(shared, compute)
        self.protected: dict[int, Run] = {}  # by seed
        self.runs: dict[Trial, Run] = {}
        self.vectors: dict[Trial, dict[str, np.ndarray]] = {}

    def train(self, description: str, trials: Sequence[Trial]) -> None:
        self._pretrain(sorted({trial.seed for trial in trials if trial.size}))
        jobs = {trial: self._job(trial) for trial in trials}
        for trial, run in self.runner.run(description, train_tokens, jobs).items():
            share = jobs[trial].epsilon / self._mean_norm(trial) if trial.size else 0.0
            details = run.details | {"epsilon_share": share}
            self._record(trial, replace(run, details=details, arrays={}), {"epsilon": trial.size})
            self.vectors[trial] = run.arrays

    def run_inlp(self, directions: Mapping[tuple[str, int], list[int]]) -> None:
        """`directions` holds the numbers to try, by setting and seed."""
        jobs = {}
        for (setting, seed), counts in directions.items():
            if counts:
                baseline, rows = Trial(setting, BASELINE, 0.0, seed), self.splits[setting]
                jobs[baseline] = InlpJob(
                    hidden={split: self.vectors[baseline][f"hidden_{split}"] for split in rows},
                    labels={split: self.labels[rows[split]] for split in ("train", "dev")},
                    groups={split: self.groups[rows[split]] for split in ("train", "dev")},
                    shape=self.corpus.shape,
                    directions=counts,
                    seed=seed,
                )
        source = source_digest(project_and_refit.__module__)
        results = run_stored("INLP", project_and_refit, jobs, self.compute, source)
        for baseline, runs in results.items():
            for run in runs:
                trial = baseline._replace(method=INLP, size=run.config["directions"])
                run = replace(run, epoch=self.runs[baseline].epoch)
                self._record(trial, run, {"epsilon": 0.0} | run.config)

    def choose(self, setting: str) -> dict[str, Choice]:
        """For each method, the first seed's best run by the rule that chose the checkpoints."""

        def rank(trial: Trial) -> tuple[bool, tuple[float, float]]:
            failed = self.runs[trial].status != "ok"
            return failed, checkpoint_rank(self._dev_scores(trial), self._floor(trial))

        searched: dict[str, list[Trial]] = {}
        for trial in self.runs:
            if (trial.setting, trial.seed) == (setting, self.first_seed):
                searched.setdefault(trial.method, []).append(trial)
        best = {method: self.runs[min(trials, key=rank)] for method, trials in searched.items()}
        return {
            method: Choice(run.config, run.details.get("flag", ""))
            if run.status == "ok"
            else Choice(run.config, "every run collapsed or diverged")
            for method, run in best.items()
        }

    def probe(self, choices: Mapping[str, Mapping[str, Choice]]) -> None:
        jobs = {}
        for trial, run in self.runs.items():
            rows = self._probed_rows(trial)
            if rows and run.config == choices[trial.setting][trial.method].config:
                jobs[trial] = ProbeJob(
                    dev_vectors=self.vectors[trial]["sentences_dev"],
                    dev_groups=self.corpus.groups[rows["dev"]],
                    test_vectors=self.vectors[trial]["sentences_test"],
                    test_groups=self.corpus.groups[rows["test"]],
                    seed=trial.seed,
                    map_points=self.params.map_points if trial.seed == self.first_seed else 0,
                )
        source = source_digest(probe_groups.__module__)
        results = run_stored("Probing", probe_groups, jobs, self.compute, source)
        for trial, (found,) in results.items():
            run = self.runs[trial]
            self.runs[trial] = replace(
                run, details=run.details | found.details, arrays=found.arrays
            )

    def finished(self, setting: str) -> list[Run]:
        return [run for trial, run in self.runs.items() if trial.setting == setting]

    def _pretrain(self, seeds: Sequence[int]) -> None:
        """On the whole training pool, so that one head a seed serves every setting."""
        train, dev = (np.flatnonzero(self.corpus.splits == split) for split in ("train", "dev"))
        training = self.params.training
        jobs = {seed: ProtectedJob(train, dev, training, seed) for seed in seeds}
        self.protected |= self.runner.run("Protected heads", pretrain_protected_head, jobs)

    def _job(self, trial: Trial) -> TokenJob:
        params, switches = self.params, self.params.switches(trial.method)
        looks = params.training.looks_per_epoch * self._looks_multiple(trial)
        relative = params.relative and trial.size
        return TokenJob(
            rows=self.splits[trial.setting],
            training=params.training.model_copy(update={"looks_per_epoch": looks}),
            switches=switches,
            seed=trial.seed,
            epsilon=trial.size * self._mean_norm(trial) if relative else trial.size,
            floor=self._floor(trial),
            protected_head=self.protected[trial.seed].arrays
            if switches.uses_protected_head
            else {},
            keep_hidden=trial.method == BASELINE,
            keep_sentences=self._probed_rows(trial),
        )

    def _looks_multiple(self, trial: Trial) -> int:
        """Noise and the control get at least the looks at dev that the main method's grid gets.

        With the other seeds every method trains one ε, so their looks are equal already.
        """
        is_searched = trial.method != BASELINE and trial.seed == self.first_seed
        if not is_searched or self.params.switches(trial.method).uses_protected_head:
            return 1
        grids = self.params.grids(trial.setting)
        return -(-len(grids[MAIN]) // len(grids[trial.method])) if MAIN in grids else 1

    def _mean_norm(self, trial: Trial) -> float:
        site = self.params.switches(trial.method).site
        return self.protected[trial.seed].details["mean_norms"][site]

    def _probed_rows(self, trial: Trial) -> dict[str, np.ndarray]:
        name = self.params.plans[trial.setting].probed_class
        if name is None or trial.method not in PROBED:
            return {}
        in_class = self.corpus.labels == self.corpus.class_names.index(name)
        rows = self.splits[trial.setting]
        return {split: rows[split][in_class[rows[split]]] for split in ("dev", "test")}

    def _dev_scores(self, trial: Trial) -> Scores:
        rows, predictions = self.splits[trial.setting]["dev"], self.runs[trial].predictions["dev"]
        counts = count_table(self.labels[rows], self.groups[rows], predictions, self.corpus.shape)
        return Scores.from_counts(counts)

    def _floor(self, trial: Trial) -> float | None:
        if trial.method == BASELINE:
            return None
        baseline = self._dev_scores(trial._replace(method=BASELINE, size=0.0))
        return self.params.checkpoint.floor(baseline.accuracy)

    def _record(self, trial: Trial, run: Run, config: Config) -> None:
        config = config | {"relative": self.params.relative}
        self.runs[trial] = run = replace(run, method=trial.method, config=config)
        floor = self._floor(trial)
        if floor is not None and self._dev_scores(trial).accuracy < floor:
            flag = (
                f"never within {self.params.checkpoint.tolerance:g} of the fine-tuned model's dev "
                "accuracy; this is the most accurate"
            )
            self.runs[trial] = replace(run, details=run.details | {"flag": flag})


def _check(corpus: Corpus, splits: Splits, params: FinetuneParams) -> None:
    if corpus.texts is None:
        raise FairpipeError("fine-tuning needs texts, but the corpus has features. Choose another.")
    for setting in splits:
        if (name := params.plans[setting].probed_class) not in (None, *corpus.class_names):
            raise FairpipeError(
                f"plans.{setting}.probed_class is {name!r}. "
                f"Choose one of {', '.join(corpus.class_names)}."
            )
