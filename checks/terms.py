"""How to switch off each checked method's own term, to show that the checks would notice."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from fairpipe.training.network import Layer


@dataclass(frozen=True)
class Off:
    config: dict[str, Any] = field(default_factory=dict)  # hyperparameters that cancel the term
    code: dict[str, Any] = field(default_factory=dict)  # or, if it has none, what to patch


def _equal_weights(counts: torch.Tensor) -> torch.Tensor:
    return torch.ones(counts.shape)


def _no_eraser(problem: Any, seed: int) -> Layer:
    return Layer(np.eye(problem.width, dtype=np.float32), np.zeros(problem.width, np.float32))


def _no_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return 0 * logits.sum(dim=1)


TERMS = {
    "vanilla": Off(code={"fairpipe.methods.vanilla.cross_entropy": _no_loss}),
    "cw": Off({"beta": 0.0}),
    "iw": Off({"beta": 0.0}),
    "focal": Off({"gamma": 0.0}),
    "ldam": Off({"margin": 0.0}),
    "ldam_cw": Off({"beta": 0.0}),
    "ldam_iw": Off({"beta": 0.0}),
    "ldam_reg": Off({"rho": 0.0}),
    "ldam_adv": Off({"lam": 0.0}),
    "adv": Off({"lam": 0.0}),
    "inlp": Off({"directions": 0}),
    "balanced": Off(code={"fairpipe.methods.reweighting.within_class_weights": _equal_weights}),
    "group_dro": Off({"step": 0.0}),
    "dfr": Off(code={"fairpipe.methods.dfr.within_class_weights": _equal_weights}),
    "leace": Off(code={"fairpipe.methods.leace.fit_eraser": _no_eraser}),
    "logit_adjust": Off({"tau": 0.0}),
    "postprocess": Off({"strength": 0.0}),
    "auto_logit": Off({"tau": 0.0}),
    "auto": Off({"point": 0}),
    "perturb_sentence": Off({"epsilon": 0.0}),
    "finetuned": Off({"train_encoder": False}),
    "perturb_word": Off({"epsilon": 0.0}),
    "perturb_sentence_finetuned": Off({"epsilon": 0.0}),
    "perturb_entropy": Off({"epsilon": 0.0}),
    "perturb_noise": Off({"epsilon": 0.0}),
}
