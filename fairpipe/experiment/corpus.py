"""Preparing the datasets of params.yaml: download, build, encode and assign the test blocks."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from fairpipe.corpora.table import TableParams
from fairpipe.data.dataset import TRAIN, TRAIN_POOL, Dataset, RowIds
from fairpipe.data.settings import block_numbers, resample, splits_for_repeat, with_units
from fairpipe.downloads import announce_downloads, fetch_all
from fairpipe.encoders import encode
from fairpipe.errors import FairpipeError
from fairpipe.experiment.params import DatasetParams, PipelineParams, require_known
from fairpipe.experiment.plan import Search
from fairpipe.fitting.serving import with_vectors
from fairpipe.progress import say
from fairpipe.records import BLOCKS


@dataclass(frozen=True)
class Corpus:
    params: DatasetParams
    rows: Dataset
    blocks: np.ndarray  # each row's test block; -1 if it is never a test row
    test_rows_key: str
    downloads: dict[str, str]  # each file's SHA-256, by URL

    @property
    def description(self) -> str:
        """The records' text on the corpus. It omits notes on a user's table, which may quote it."""
        notes = [] if self.rows.origin == "own" else self.rows.notes
        return " ".join([self.rows.description, *notes])

    @property
    def encoder(self) -> str:
        """The name of the frozen features' source, for captions."""
        corpus = self.params.corpus
        if isinstance(corpus, TableParams) and (corpus.vectors or self.rows.texts is None):
            return Path(corpus.vectors).name if corpus.vectors else "the table's columns"
        return self.params.encoder.label

    def folds(self, seed: int) -> list[Dataset]:
        """Split the rows into train, dev and test for a repeat: one dataset per fold."""
        return splits_for_repeat(self.rows, self.blocks, self.params.folds, seed)


def prepare_corpora(
    params: PipelineParams, searches: list[Search], earlier: dict[str, Corpus] | None = None
) -> dict[str, Corpus]:
    """Build the corpora not in `earlier`, check all, then encode. Return all, by dataset name."""
    corpora = dict(earlier or {})
    new = [search for search in searches if search.dataset not in corpora]
    for name, downloads in fetch_datasets(params, new).items():
        corpora[name] = _build_corpus(name, params.datasets[name], downloads)
    for search in searches:
        _check_search(search, corpora[search.dataset])
    for name in dict.fromkeys(search.dataset for search in searches if not search.finetune):
        corpus, rows = corpora[name], corpora[name].rows
        if rows.texts is not None and rows.vectors is None:
            encoder = partial(encode, params=corpus.params.encoder, device=params.compute.device)
            vectors = with_vectors(rows.inputs, encoder).vectors
            corpora[name] = replace(corpus, rows=replace(rows, vectors=vectors))
    return corpora


def fetch_datasets(params: PipelineParams, searches: list[Search]) -> dict[str, dict[str, str]]:
    """Download every corpus, model and tokeniser, and return each corpus's SHA-256 hashes."""
    datasets = {search.dataset: params.datasets[search.dataset] for search in searches}
    encoders = {
        name: [dataset.encoder, *([dataset.finetune.encoder] if dataset.finetune else [])]
        for name, dataset in datasets.items()
    }
    sources = [source for name in datasets for source in (datasets[name].corpus, *encoders[name])]
    announce_downloads([download for source in sources for download in source.downloads()])
    hashes, failures = {}, {}
    for name, dataset in datasets.items():
        try:
            hashes[name] = fetch_all(dataset.corpus.downloads())
            for encoder in encoders[name]:
                encoder.fetch()
        except FairpipeError as error:
            failures[name] = f"{name}: {error}"
    if failures:
        message = "\n".join(failures.values())
        if others := ", ".join(name for name in datasets if name not in failures):
            message += f"\nTo run the other datasets, set `only: [{others}]` in the params."
        raise FairpipeError(message)
    return hashes


def setting_rows(fold: Dataset, search: Search) -> RowIds:
    """The rows of a search's setting in one split of its corpus."""
    try:
        rows = resample(fold, search.ratios)
    except FairpipeError as error:
        raise FairpipeError(f"{search.dataset}, setting {search.setting}: {error}") from None
    has_group = fold.groups >= 0
    if search.finetune:
        rows = {split: ids[has_group[ids]] for split, ids in rows.items()}
    if any(config.needs_pool for grid in search.grids.values() for config in grid):
        rows[TRAIN_POOL] = np.flatnonzero((fold.splits == TRAIN) & has_group)
    return rows


def _build_corpus(name: str, params: DatasetParams, downloads: dict[str, str]) -> Corpus:
    rows = with_units(params.corpus.build())
    say(" ".join([f"{name}: {len(rows):,} rows.", *rows.notes]))
    blocks = block_numbers(rows, BLOCKS, cross_validated=params.folds > 1)
    return Corpus(params, rows, blocks, rows.fingerprint(np.flatnonzero(blocks >= 0)), downloads)


def _check_search(search: Search, corpus: Corpus) -> None:
    setting_rows(corpus.rows, search)
    if search.finetune:
        where = f"{search.dataset}.finetune"
        if corpus.rows.texts is None:
            raise FairpipeError(f"{where} needs texts, but the corpus has only features")
        require_known(f"{where}.probes", search.finetune.probes.values(), corpus.rows.class_names)
