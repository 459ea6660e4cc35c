"""An encoder that records its work and, like a real one, lets a batch affect its vectors."""

import time
from pathlib import Path
from typing import ClassVar

import numpy as np

from fairpipe.encoders.base import Encoder, FrozenEncoderParams

TEXTS = [f"text {number} {'x' * (number % 50)}" for number in range(3000)]


class CountingParams(FrozenEncoderParams):
    pause_after: int | None = None  # batches; then it prints a line and waits for `resume`
    resume: str = ""
    encoded: ClassVar[list[str]] = []

    @property
    def label(self):
        return "counting"

    def cache_key(self, device):
        return "counting"

    def load(self, device="auto"):
        return _Counting(self)


class _Counting(Encoder):
    def __init__(self, params):
        self.params, self.batches = params, 0

    def encode(self, texts):
        if self.batches == self.params.pause_after:
            print("paused", flush=True)
            while not Path(self.params.resume).exists():
                time.sleep(0.01)
        self.batches += 1
        CountingParams.encoded += texts
        rows = [(int(text.split()[1]), len(texts)) for text in texts]
        return np.array(rows, dtype=np.float32).reshape(-1, 2)
