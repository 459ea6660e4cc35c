"""A saved model at work on a device: for `fairpipe predict` and `FairClassifier` alike."""

from dataclasses import replace

import numpy as np

from fairpipe.data.inputs import Inputs
from fairpipe.fitting.head import Head, joined_texts
from fairpipe.fitting.inputs import load_saved_encoder, with_vectors
from fairpipe.fitting.model import Model


class Applied:
    def __init__(self, model: Model, device: str) -> None:
        self._finetuned, self._decider = model.finetuned, model.decider
        if isinstance(model.decider, Head):
            self._decider = replace(model.decider, device=device)
        self._encoder = model.source.encoder and load_saved_encoder(model.source.encoder, device)
        self.truncated = 0  # texts so far

    def decide(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Scores and probabilities, from inputs that lack the encoder's vectors."""
        if self._finetuned:
            self.truncated += self._finetuned.count_truncated(joined_texts(inputs).tolist())
        elif self._encoder and inputs.texts is not None:
            self.truncated += self._encoder.count_truncated(list(inputs.texts.flat))
            inputs = with_vectors(inputs, self._encoder.encode)
        return self._decider.decide(inputs)
