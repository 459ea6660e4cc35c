"""`fairpipe export`: a fine-tuned model as a folder that transformers loads by itself."""

import copy
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairpipe.downloads import sha256_of
from fairpipe.encoders.tokens.stock_heads import STOCK_HEADS, StockHead, stock_head
from fairpipe.errors import FairpipeError
from fairpipe.fitting.model import Model, check_replaceable, refuse_inside
from fairpipe.storage import atomic_folder, write_json
from fairpipe.training.token_standalone import StandaloneTransformer
from fairpipe.version import __version__

RECEIPT = "fairpipe_export.json"
_TRIAL_TEXTS = ("a", "A short text, with a word like xylophonist in it.")


def export_model(folder: Path, out: Path) -> list[str]:
    """Returns notes on how to call it."""
    refuse_inside(folder, out)
    check_replaceable(out, _exported_files, "an earlier export's")
    model = Model.load(folder)
    if (trained := model.finetuned) is None:
        method = f" by the method {model.choice.method}" if model.choice else ""
        raise FairpipeError(
            f"the model in {folder} was fitted{method}, which fine-tunes no encoder, and "
            "transformers has no model of its kind. Use `fairpipe predict` or fairpipe.load, or "
            "fit with --method perturb_word."
        )
    tokeniser, encoder, _ = trained.modules
    if (head := stock_head(encoder.network.config)) is None:
        raise FairpipeError(
            f"the model in {folder} is a mean-pooled {encoder.network.config.model_type}, which no "
            "classifier in transformers computes. Use `fairpipe predict`, or fit with an encoder "
            f"of one of these kinds: {', '.join(STOCK_HEADS)}."
        )
    classifier = _stock_classifier(trained, head, model.classes)
    with atomic_folder(out.resolve()) as scratch:
        tokeniser.save_pretrained(scratch)
        classifier.save_pretrained(scratch)
        _check_agreement(scratch, trained)
        files = {path.name: sha256_of(path) for path in sorted(scratch.iterdir()) if path.is_file()}
        write_json(scratch / RECEIPT, {"fairpipe_version": __version__, "files": files})
    limit, columns = trained.origin.max_tokens, model.source.texts
    notes = [f"call the pipeline with truncation=True: the model reads {limit} tokens of a text"]
    if len(columns) > 1:
        notes.append(f"give it the texts of {', '.join(columns)} joined by line breaks")
    return notes


def _stock_classifier(trained: StandaloneTransformer, head: StockHead, classes: list[str]) -> Any:
    from transformers import AutoModelForSequenceClassification, logging

    logging.disable_progress_bar()
    _, encoder, task_head = trained.modules
    config = copy.deepcopy(encoder.network.config)
    config.id2label = dict(enumerate(classes))
    config.label2id = {name: code for code, name in enumerate(classes)}
    config.problem_type = "single_label_classification"
    classifier = AutoModelForSequenceClassification.from_config(config)
    weights, base = encoder.network.state_dict(), classifier.base_model
    base.load_state_dict({name: weights[name] for name in base.state_dict()})
    classifier.get_submodule(head.dense).load_state_dict(task_head.hidden[0].state_dict())
    classifier.get_submodule(head.output).load_state_dict(task_head.output.state_dict())
    return classifier


def _check_agreement(folder: Path, trained: StandaloneTransformer) -> None:
    """A later transformers, or an unusual config, may compute its head in another way."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokeniser = AutoTokenizer.from_pretrained(folder)
    classifier = AutoModelForSequenceClassification.from_pretrained(folder)
    with torch.inference_mode():
        tokens = (tokeniser(text, truncation=True, return_tensors="pt") for text in _TRIAL_TEXTS)
        logits = torch.cat([classifier(**one).logits for one in tokens]).numpy()
    if not np.allclose(logits, trained.logits(_TRIAL_TEXTS), atol=1e-3):
        raise FairpipeError(
            f"transformers' {type(classifier).__name__} does not give this model's scores, so "
            "nothing was written. Use `fairpipe predict`, or fit with another encoder."
        )


def _exported_files(folder: Path) -> set[str]:
    """Those that an export wrote, unless somebody has changed them since."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        written = json.loads((folder / RECEIPT).read_bytes())["files"]
        present = (path for path in folder.iterdir() if path.name in written)
        return {RECEIPT, *(path.name for path in present if sha256_of(path) == written[path.name])}
    return set()
