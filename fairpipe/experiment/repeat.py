"""One repeat of the benchmark: train every search with `fit`'s code, and record each run."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from fairpipe.data.dataset import DEV, TEST, TRAIN, RowIds
from fairpipe.data.settings import POOL
from fairpipe.evaluation.metrics import cell_counts
from fairpipe.experiment.corpus import Corpus, setting_rows
from fairpipe.experiment.machine import describe_machine
from fairpipe.experiment.params import PipelineParams
from fairpipe.experiment.plan import Search
from fairpipe.fitting.candidates import SearchResults, train_candidates
from fairpipe.fitting.encoding import encode_columns
from fairpipe.fitting.plan import TrainingPlan, default_training
from fairpipe.hardware import device_name
from fairpipe.methods import method_named
from fairpipe.progress import progress_bar, say
from fairpipe.records import BLOCKS, CONFIGURED, Record, as_frame
from fairpipe.reporting.selection import RULES, with_choices
from fairpipe.search.runs import HELD_OUT, TEST_LAST, Run, save_runs
from fairpipe.search.store import RunStore
from fairpipe.training.problem import Rows, TrainingParams
from fairpipe.training.workers import run_jobs

_JOBS_PER_CORE = 2  # with fewer, cores would idle while the last fits finish


@dataclass(frozen=True)
class Repeat:
    params: PipelineParams
    seed: int
    params_key: str = ""
    store: RunStore | None = None  # finished runs, from which a killed repeat resumes
    runs_folder: Path | None = None  # where to save the runs' row-level scores


@dataclass(frozen=True)
class FoldSearch:
    """One search on one fold's rows: the work of one `fit`."""

    search: Search
    corpus: Corpus
    fold: int
    rows: RowIds


def run_repeat(repeat: Repeat, searches: list[Search], corpora: dict[str, Corpus]) -> list[Record]:
    """Split every corpus by the repeat's seed, draw each setting's rows, and fit them all."""
    searches = [search for search in searches if repeat.seed in search.seeds]
    folds = {name: corpora[name].folds(repeat.seed) for name in {s.dataset for s in searches}}
    jobs = [
        FoldSearch(search, corpora[search.dataset], fold, setting_rows(rows, search))
        for search in searches
        for fold, rows in enumerate(folds[search.dataset])
    ]
    jobs.sort(key=_expected_cost, reverse=True)

    # With many fits, run one per core. With few, run them in turn and parallelise within each.
    compute = repeat.params.compute
    has_many_jobs = len(jobs) >= _JOBS_PER_CORE * (compute.workers or cpu_count())
    records = []
    if has_many_jobs and not (compute.scheduler or compute.on_gpu()):
        with progress_bar(f"Repeat {repeat.seed}", len(jobs), "fit") as bar:
            for job_records in run_jobs(run_fold_search, repeat, jobs, compute):
                records += job_records
                bar.update()
    else:
        for number, job in enumerate(jobs, start=1):
            say(f"Repeat {repeat.seed}, fit {number} of {len(jobs)}")
            records += run_fold_search(repeat, job)
    return sorted(records, key=lambda r: (r.dataset, r.setting, r.finetuned, r.fold, r.method))


def run_fold_search(repeat: Repeat, trial: FoldSearch) -> list[Record]:
    search, finetune = trial.search, trial.search.finetune
    probed_class = finetune.probes.get(search.setting, "") if finetune else ""
    probed = {"finetuned", "perturb_word"} if probed_class else set()
    if probed and trial.corpus.rows.attribute is not None:
        probed |= search.grids.keys()  # a continuous attribute is probed after every method
    plan = TrainingPlan(
        grids=search.grids,
        rows=trial.rows,
        training=finetune.training if finetune else _head_training(repeat.params, trial),
        encoder=finetune.encoder if finetune else None,
        seed=repeat.seed,
        compute=repeat.params.compute,
        store=repeat.store,
        keep_weights=probed & search.grids.keys(),
    )
    trained = train_candidates(encode_columns(trial.corpus.rows, trial.rows), plan)

    # The plain model is always trained. `loss` does not record it, since the grid searches do.
    names = [CONFIGURED] if CONFIGURED in search.grids else list(trained.runs)
    runs = [run for name in names for run in trained.runs[name]]
    records = [record for name in names for record in _records(repeat, trial, trained, name)]
    chosen = with_choices(as_frame(records))
    for index in np.flatnonzero(chosen.main & chosen.method.isin(probed)):
        details = _probe(repeat, trial, trained.data, runs[index], probed_class)
        records[index] = replace(records[index], details=records[index].details | details)
    if repeat.runs_folder:
        _save_runs(repeat.runs_folder, repeat, trial, runs, chosen)
    return records


def _expected_cost(trial: FoldSearch) -> tuple[bool, int]:
    runs = sum(map(len, trial.search.grids.values()))
    return trial.search.finetune is not None, runs * len(trial.rows[TRAIN])


def _head_training(params: PipelineParams, trial: FoldSearch) -> TrainingParams:
    """The heads' training params. Users' data starts from `fit`'s defaults, not the profile's."""
    is_own = trial.search.dataset in params.own
    base = default_training(len(trial.rows[TRAIN])) if is_own else params.active.training
    return base.model_copy(update=trial.corpus.params.training.model_dump(exclude_unset=True))


def _records(repeat: Repeat, trial: FoldSearch, trained: SearchResults, name: str) -> list[Record]:
    search, corpus, data, rows = trial.search, trial.corpus, trial.corpus.rows, trial.rows
    train = rows[TRAIN][data.groups[rows[TRAIN]] >= 0]
    method, choice = method_named(trained.runs[name][0].method), trained.choice(name)
    tested = POOL if POOL in rows else TEST
    shared: dict[str, Any] = {
        "dataset": search.dataset,
        "corpus": corpus.params.same_corpus_as or search.dataset,
        "setting": search.name,
        "origin": data.origin,
        "description": corpus.description,
        "class_names": data.class_names,
        "group_names": data.group_names,
        "test_rows_key": corpus.test_rows_key,
        "repeat": repeat.seed,
        "fold": trial.fold,
        "train": cell_counts(data.labels[train], data.groups[train], data.shape),
        "encoder": search.finetune.encoder.label if search.finetune else corpus.encoder,
        "finetuned": search.finetune is not None,
        "method": name,
        "label": method.label if name == method.name else name,
        "family": method.family,
        "colour": method.colour,
        "infers_group": method.infers_group,
        "machine": describe_machine(repeat.params.compute),
        "preset": repeat.params.preset,
        "params_key": repeat.params_key,
    }

    def on_drawn_rows(predictions: np.ndarray | None) -> np.ndarray | None:
        return None if predictions is None else _counts(corpus, rows[TEST], predictions).sum(0)

    return [
        Record(
            **shared,
            cross_validates=HELD_OUT in run.predictions,
            config=run.config if name != CONFIGURED else {"method": run.method} | run.config,
            status=run.status,
            epoch=run.epoch,
            fit_choice=index == choice,
            dev=trained.counts[name][index],
            test=_counts(corpus, rows[tested], run.predictions[tested]),
            drawn=on_drawn_rows(run.predictions[TEST] if tested == POOL else None),
            drawn_last=on_drawn_rows(run.predictions.get(TEST_LAST)),
            details=run.details,
        )
        for index, run in enumerate(trained.runs[name])
    ]


def _counts(corpus: Corpus, ids: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Count predictions into an array [block, class, group, predicted class]."""
    data = corpus.rows
    shape = BLOCKS, *data.shape, data.shape[0]
    codes = corpus.blocks[ids], data.labels[ids], data.groups[ids], predictions
    weights = None if data.weights is None else data.weights[ids]
    counts = np.bincount(np.ravel_multi_index(codes, shape), weights, np.prod(shape))
    return counts.astype(np.float32).reshape(shape)


def _probe(
    repeat: Repeat, trial: FoldSearch, data: Rows, run: Run, class_name: str
) -> dict[str, Any]:
    from fairpipe.experiment.probes import probe  # t-SNE is slow to import

    corpus, device = trial.corpus, device_name(repeat.params.compute.device)
    in_class = data.labels == corpus.rows.class_names.index(class_name)
    dev, test = (trial.rows[split][in_class[trial.rows[split]]] for split in (DEV, TEST))
    rows, groups = (data.take(dev), data.take(test)), len(corpus.rows.group_names)
    return probe(run.predictor, *rows, corpus.blocks[test], groups, repeat.seed, device)


def _save_runs(
    folder: Path, repeat: Repeat, trial: FoldSearch, runs: list[Run], records: pd.DataFrame
) -> None:
    """Save the runs' row-level scores, for row_scores.py. `records` has a row for each run."""
    search, data = trial.search, trial.corpus.rows
    number = search.seeds.index(repeat.seed)
    fold = trial.fold if trial.corpus.params.folds > 1 else None
    header = {
        "source": records.loc[0, ["dataset", "setting", "class_names", "group_names"]].to_dict(),
        "draw": {"repeat": number, "fold": fold},
        "choices": {
            rule: records[records[rule]].set_index("method")[["config"]].to_dict("index")
            for rule in RULES
        },
    }
    arrays = {}
    for split in sorted(trial.rows.keys() & {DEV, TEST, POOL}):
        ids = arrays[f"rows/{split}"] = trial.rows[split]
        arrays[f"truth/{split}"] = np.stack([data.labels[ids], data.groups[ids]])
    named = [
        replace(run, method=name, config=config, predictor=None)
        for run, name, config in zip(runs, records.method, records.config, strict=True)
    ]
    name = search.setting + (f".repeat{number}" if number else "")
    name += ".npz" if fold is None else f".fold{fold}.npz"
    path = folder / search.dataset / ("finetune" if search.finetune else "sweep") / name
    save_runs(path, named, header, arrays)
