"""`fairpipe export`: saving a fine-tuned model so that transformers loads it without fairpipe."""

import copy
import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from fairpipe.encoders.tokens.hf_heads import HfClassifierHead, hf_classifier_head
from fairpipe.errors import FairpipeError
from fairpipe.fitting.model import Model
from fairpipe.fitting.model_folder import check_replaceable, refuse_inside
from fairpipe.storage import atomic_folder, sha256_of, write_json
from fairpipe.training.tokens.predictor import strip_prefix
from fairpipe.training.tokens.transformer import TransformerPredictor
from fairpipe.version import __version__

EXPORT_MANIFEST = "fairpipe_export.json"
_CHECK_TEXTS = ["a", "A short text, with a word like xylophonist in it."]
# Scales for `_average_in_last_layer`. Each leaves a relative error of about a millionth.
_NORM_SCALE, _RESIDUAL_SCALE = 1e-3, 1e-6


def export_model(folder: Path, out: Path) -> list[str]:
    """Export the model in `folder` to `out`. Return notes on how to use it."""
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
    tokeniser, encoder = trained.modules
    config, pooling = encoder.network.config, trained.params.pooling
    if (head := hf_classifier_head(config, pooling)) is None:
        raise FairpipeError(
            f"the model in {folder} is a {pooling}-pooled {config.model_type}, which no classifier "
            "in transformers computes. Use `fairpipe predict`, or fit with a BERT, RoBERTa, "
            "DistilBERT or ELECTRA encoder."
        )
    classifier = _hf_classifier(trained, head, model.classes)
    # The classifier reads the first position, so that must not be padding.
    tokeniser.padding_side = tokeniser.init_kwargs["padding_side"] = "right"
    with atomic_folder(out.resolve()) as scratch:
        tokeniser.save_pretrained(scratch)
        classifier.save_pretrained(scratch)
        _check_agreement(scratch, trained)
        files = {path.name: sha256_of(path) for path in sorted(scratch.iterdir()) if path.is_file()}
        write_json(scratch / EXPORT_MANIFEST, {"fairpipe_version": __version__, "files": files})
    limit, columns = trained.params.max_tokens, model.columns.texts
    notes = [f"call the pipeline with truncation=True: the model reads {limit} tokens of a text"]
    if pooling == "mean":
        notes.append("keep it in float32: its last layer, which averages the tokens, needs that")
    if len(columns) > 1:
        notes.append(f"give it the texts of {', '.join(columns)} joined by line breaks")
    return notes


def _hf_classifier(
    trained: TransformerPredictor, head: HfClassifierHead, classes: list[str]
) -> Any:
    from transformers import AutoModelForSequenceClassification, logging

    logging.disable_progress_bar()
    network, is_mean_pooled = trained.modules[1].network, trained.params.pooling == "mean"
    config = copy.deepcopy(network.config)
    config.id2label = dict(enumerate(classes))
    config.label2id = {name: code for code, name in enumerate(classes)}
    config.problem_type = "single_label_classification"
    config.num_hidden_layers += is_mean_pooled
    classifier = AutoModelForSequenceClassification.from_config(config)
    classifier.base_model.load_state_dict(network.state_dict(), strict=False)
    if is_mean_pooled:
        _average_in_last_layer(classifier.base_model)
    for our_name, hf_name in ("hidden.0", head.dense), ("output", head.output):
        weights = strip_prefix(our_name, trained.task_head)
        layer = classifier.get_submodule(hf_name)
        layer.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return classifier


@torch.no_grad()
def _average_in_last_layer(network: nn.Module) -> None:
    """Set the added last layer to output the mean of the trained layers' output at each position.

    Attention with zero queries is uniform over the non-padding tokens. The residual is scaled down
    until it is negligible. On values far smaller than √eps, a layer norm only centres them and
    divides by √eps, so it merely rescales values that are already centred.
    """
    [layers] = (module for module in network.modules() if isinstance(module, nn.ModuleList))
    *_, trained_norm = _submodules(layers[-2], nn.LayerNorm)
    first_norm, last_norm = _submodules(layers[-1], nn.LayerNorm)
    _, _, value, attention_output, *_ = _submodules(layers[-1], nn.Linear)
    for parameter in layers[-1].parameters():
        parameter.zero_()
    root_eps, identity = math.sqrt(last_norm.eps), torch.eye(len(last_norm.weight))
    # The trained norm's weight and bias move to the end, so that its output is centred.
    last_norm.weight.copy_(trained_norm.weight / _NORM_SCALE)
    last_norm.bias.copy_(trained_norm.bias)
    trained_norm.weight.fill_(root_eps * _NORM_SCALE * _RESIDUAL_SCALE)
    trained_norm.bias.zero_()
    value.weight.copy_(identity / _RESIDUAL_SCALE)
    attention_output.weight.copy_(identity)
    first_norm.weight.fill_(root_eps)


def _submodules(layer: nn.Module, kind: type) -> list[Any]:
    return [module for module in layer.modules() if isinstance(module, kind)]


def _check_agreement(folder: Path, trained: TransformerPredictor) -> None:
    """Raise if the exported logits differ, as they may with a newer transformers or odd config."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokeniser = AutoTokenizer.from_pretrained(folder)
    classifier = AutoModelForSequenceClassification.from_pretrained(folder)
    tokens = tokeniser(_CHECK_TEXTS, truncation=True, padding=True, return_tensors="pt")
    with torch.inference_mode():
        logits = classifier(**tokens).logits.numpy()
    if not np.allclose(logits, trained.logits(_CHECK_TEXTS), atol=1e-3):
        raise FairpipeError(
            f"transformers' {type(classifier).__name__} does not give this model's scores, so "
            "nothing was written. Use `fairpipe predict`, or fit with another encoder."
        )


def _exported_files(folder: Path) -> set[str]:
    """Return the names of the files that an earlier export wrote and that are unchanged since."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        written = json.loads((folder / EXPORT_MANIFEST).read_bytes())["files"]
        present = (path for path in folder.iterdir() if path.name in written)
        return {
            EXPORT_MANIFEST,
            *(path.name for path in present if sha256_of(path) == written[path.name]),
        }
    return set()
