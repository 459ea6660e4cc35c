"""`fairpipe fit` and `repair`: read, split, encode, train, choose, test once, and save."""

from dataclasses import replace

import numpy as np

from fairpipe.auditing.question import AuditOptions, Question, positive_code
from fairpipe.auditing.report import write_report
from fairpipe.data.dataset import DEV, TEST, Dataset
from fairpipe.data.inputs import Inputs
from fairpipe.data.table import TableLayout, read_dataset
from fairpipe.fitting.card import Card
from fairpipe.fitting.continuous import check_probe_rows, score_continuous
from fairpipe.fitting.device import announced_device, runs_transformer
from fairpipe.fitting.finetuning import Finetuning
from fairpipe.fitting.found import Found
from fairpipe.fitting.frontier import search_frontier
from fairpipe.fitting.held_out import bound_notes, score_on_test
from fairpipe.fitting.inputs import encode_for_fitting, text_encoder
from fairpipe.fitting.leaks import leak_notes
from fairpipe.fitting.model import CARD, SPLITS_FILE, Choice, Model, check_replaceable
from fairpipe.fitting.request import DEFAULT_METHOD, FitRequest
from fairpipe.fitting.search import check_method, search, trains_encoder
from fairpipe.fitting.source import Groups, Scores, Source, kept_categories
from fairpipe.hardware import device_name
from fairpipe.progress import say
from fairpipe.search.selection import plain_is_kept
from fairpipe.search.store import ScratchStore
from fairpipe.storage import atomic_folder
from fairpipe.tables import refuse_overwriting
from fairpipe.tables.bins import edges_by_column
from fairpipe.tables.columns import Column
from fairpipe.tables.headers import listed
from fairpipe.tables.notes import say_notes
from fairpipe.tables.writing import write_table
from fairpipe.training.problem import Rows


def fit_file(request: FitRequest) -> Card:
    """Save a model in `request.out`, whatever the verdict, and return its card."""
    refuse_overwriting([request.file], [request.out])
    check_replaceable(request.out)
    options = AuditOptions(
        criterion=request.criterion,
        positive=request.positive,
        min_rows=request.min_rows,
        max_gap=request.max_gap,
    )
    check_method(request.method, request.continuous)  # a mistyped name should not wait for the rest
    device_name("cpu" if request.device == "auto" else request.device)
    dataset, layout = read_dataset(request)
    if request.continuous:
        check_probe_rows(dataset)
    question = options.question(dataset.class_names, dataset.group_names)
    first_test = len(dataset) - len(dataset.row_ids[TEST])
    seen, test = slice(first_test), slice(first_test, None)
    source, inputs, input_notes = _inputs(request, dataset, layout, seen)
    finetuning = None
    if trains_encoder(request.method):
        finetuning = Finetuning.of(request.encoder, inputs, request.method, request.continuous)
        input_notes += finetuning.notes
    notes = dataset.notes + input_notes + bound_notes(dataset, question)
    say_notes(notes)

    can_use_gpu = runs_transformer(source) or request.method != DEFAULT_METHOD
    request = replace(request, device=announced_device(request.device, can_use_gpu))
    inputs, later_notes = encode_for_fitting(inputs, source.encoder, request.device)
    store = ScratchStore()
    found = _train(inputs[seen], request, dataset, layout, question, store, finetuning)

    chosen = found.decider.decide(inputs[test])[0].argmax(axis=1)
    if inputs.scores is None:
        plain = found.plain.decide(inputs[test])[0].argmax(axis=1)
    else:  # a repair is compared with the scores as they came
        plain = inputs.scores[test].argmax(axis=1)
    scores = score_on_test(dataset, chosen, plain, question)
    if not (found.plain_has_gap or found.decision.index) and found.candidates[0].healthy:
        found = replace(found, decision=plain_is_kept(scores.chosen.judged, request.max_gap, TEST))
    later_notes += [f"on test, {note}" for note in scores.chosen.notes]
    if scores.abandoned:
        unseen = listed(scores.abandoned)
        later_notes.append(f"on test, the model recognised no row of {unseen}, so they show no gap")
    say_notes(later_notes)

    classes = dataset.class_names, layout.classes_are_text
    model = Model(source, *classes, found.decider, Choice.of(found, question))
    card = Card(request, layout.sha256, model, dataset, found, scores, notes + later_notes)
    if request.continuous:
        compared = score_continuous(dataset, inputs, found, scores, question, request.seed)
        card = replace(card, continuous=compared)
    _save(card, layout)
    store.discard()
    return card


def _inputs(
    request: FitRequest, dataset: Dataset, layout: TableLayout, seen: slice
) -> tuple[Source, Inputs, list[str]]:
    """What the model will read, those inputs of all rows, and notes. Only `seen` rows decide."""
    source, inputs = Source(), Inputs(texts=layout.texts)
    notes: list[str] = []
    if request.texts:
        is_frozen = not trains_encoder(request.method)
        encoder = text_encoder(request.encoder, request.method) if is_frozen else None
        source = Source(texts=request.texts, encoder=encoder)
    if dataset.features is not None:
        columns, notes = kept_categories(dataset.features, layout.feature_columns, seen)
        groups = {column.column: column.codes[seen] for column in layout.group_columns}
        notes += leak_notes(dataset.features[seen], columns, dataset.labels[seen], groups)
        source = source.model_copy(update={"features": columns})
        inputs = replace(inputs, table=dataset.features, levels=source.levels)
    if layout.scores is not None:
        classes = dataset.class_names
        needed_by = "a single --score" if len(request.scores) == 1 and len(classes) == 2 else ""
        positive = positive_code(request.positive, classes, needed_by)
        scores, order = Scores.of(request.scores, layout.scores[seen], classes, positive)
        source = source.model_copy(update={"scores": scores})
        inputs = replace(inputs, scores=scores.logits(layout.scores[:, order]))
        notes += scores.notes(classes)
    if request.use_group:
        bins = {k: tuple(v) for k, v in edges_by_column(request.bins, request.groups).items()}
        given = Groups(columns=request.groups, bins=bins, names=tuple(dataset.group_names))
        source = source.model_copy(update={"groups": given})
        inputs = replace(inputs, groups=dataset.groups)
    return source, inputs, notes


def _train(
    inputs: Inputs,
    request: FitRequest,
    dataset: Dataset,
    layout: TableLayout,
    question: Question,
    store: ScratchStore,
    finetuning: Finetuning | None,
) -> Found:
    """`inputs` are those of the train and dev rows, which come first."""
    count, shape, seed = len(inputs), dataset.shape, request.seed
    none = np.empty((len(dataset), 0), np.float32)
    every = Rows(none, dataset.labels, dataset.groups, None, dataset.units, dataset.weights)
    every = replace(every, attribute=dataset.attribute)
    rows, ids = every.take(np.arange(count)), dataset.row_ids
    if request.method != DEFAULT_METHOD:
        say(f"Training on {count - len(ids[DEV]):,} rows; choosing on {len(ids[DEV]):,}")
        how = store, request.device, finetuning
        return search(inputs, rows, ids, shape, request.method, question, seed, *how)
    say(f"Training and choosing on {count:,} rows, in folds")
    is_dev = dataset.splits[:count] == DEV if layout.has_own_dev else None
    tested = len(ids[TEST])
    return search_frontier(inputs, rows, shape, question, seed, is_dev=is_dev, test_rows=tested)


def _save(card: Card, layout: TableLayout) -> None:
    check_replaceable(card.request.out)  # again: training may have taken a while
    with atomic_folder(card.request.out.resolve()) as folder:
        card.model.write_into(folder)
        write_report(folder, CARD, card.document(), card.to_dict())
        columns = [Column(layout.row_numbers.tolist()), Column(layout.splits.tolist())]
        write_table(folder / SPLITS_FILE, ["row", "split"], [columns])
