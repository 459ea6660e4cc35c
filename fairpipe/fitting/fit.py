"""`fairpipe fit`: read, split, encode, train, choose, test once, and save."""

import numpy as np

from fairpipe.auditing.report import write_report
from fairpipe.corpora.corpus import SPLITS
from fairpipe.corpora.download import sha256_of
from fairpipe.fitting.bound import smallest_showable_gap
from fairpipe.fitting.card import Card
from fairpipe.fitting.dataset import Dataset, read_dataset
from fairpipe.fitting.evidence import Evidence, weigh
from fairpipe.fitting.head import Scaling
from fairpipe.fitting.inputs import encode_for_fitting, text_input
from fairpipe.fitting.model import (
    CARD,
    SPLITS_FILE,
    FeatureInput,
    Model,
    TextInput,
    check_replaceable,
)
from fairpipe.fitting.request import FitRequest
from fairpipe.fitting.resuming import Checkpoints
from fairpipe.fitting.search import configs_for, search
from fairpipe.fitting.splitting import DEV, TEST, TRAIN
from fairpipe.progress import say
from fairpipe.storage import atomic_folder
from fairpipe.tables.columns import Column
from fairpipe.tables.headers import listed
from fairpipe.tables.notes import say_notes
from fairpipe.tables.writing import write_table
from fairpipe.training.problem import Rows


def fit_file(request: FitRequest) -> Card:
    """Save a model in `request.out`, whatever the verdict, and return its card."""
    check_replaceable(request.out)
    candidates = len(configs_for(request.method))
    dataset = read_dataset(request)
    data_sha256 = sha256_of(request.file)
    notes = dataset.notes + _bound_notes(dataset, request.max_gap)
    say_notes(notes)

    source: TextInput | FeatureInput
    later_notes: list[str] = []
    if request.text is None:
        source = FeatureInput(columns=dataset.feature_widths)
        scaling = Scaling.standardising(dataset.features[dataset.rows_of(TRAIN)])
        features = scaling.apply_in_place(dataset.features)
    else:
        source = text_input(request.text, request.encoder)
        features, later_notes = encode_for_fitting(dataset.texts, source)
        scaling = Scaling.identity(features.shape[1])
    train, dev, test = (
        Rows(
            features[rows],
            *(c.codes[rows].astype(np.int64) for c in (dataset.labels, dataset.groups)),
        )
        for rows in map(dataset.rows_of, (TRAIN, DEV, TEST))
    )

    say(f"Training {candidates} model(s) on {len(train):,} rows; choosing on {len(dev):,}")
    checkpoints = Checkpoints()
    found = search(
        train, dev, dataset.shape, request.method, request.max_gap, request.seed, checkpoints
    )
    predictions = found.head.predictions(test.features), found.plain.predictions(test.features)
    evidence = weigh(dataset, *predictions, request.max_gap)
    later_notes += [f"on test, {note}" for note in evidence.chosen.notes + _test_notes(evidence)]
    say_notes(later_notes)

    model = Model(source, dataset.labels.names, dataset.labels.is_text, scaling, found.head)
    card = Card(request, data_sha256, source, dataset, found, evidence, notes + later_notes)
    _save(model, card)
    checkpoints.discard()
    return card


def _bound_notes(dataset: Dataset, bound: float | None) -> list[str]:
    if bound is None:
        return []
    sizes = dataset.sizes(TEST)[:, :-1]
    showable = smallest_showable_gap(sizes)
    if showable < bound:
        return []
    limit = "no gap at all" if np.isnan(showable) else f"a bound of about {showable:.2f} at best"
    return [
        f"the test cells are too small for --max-gap {bound:g}: the smallest has "
        f"{sizes[sizes > 0].min():,} row(s), and a fair model could expect to show {limit}. "
        "Add rows to the smallest cells, merge them, or raise the bound"
    ]


def _test_notes(evidence: Evidence) -> list[str]:
    audit = evidence.chosen
    missed = (audit.sizes.sum(axis=1) > 0) & (np.einsum("cgc->c", audit.counts) == 0)
    names = [audit.classes[label] for label in np.flatnonzero(missed)]
    return [f"the model recognised no row of {listed(names)}, so they show no gap"] if names else []


def _save(model: Model, card: Card) -> None:
    out, dataset = card.request.out, card.dataset
    check_replaceable(out)  # again: training may have taken a while
    splits = np.array([*SPLITS, "skipped"])[dataset.file_splits]
    with atomic_folder(out.resolve()) as folder:
        model.write_into(folder)
        write_report(folder, CARD, card.document(), card.to_dict())
        columns = [Column(dataset.file_rows.tolist()), Column(splits.tolist())]
        write_table(folder / SPLITS_FILE, ["row", "split"], [columns])
