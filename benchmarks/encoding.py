"""Encoding biographies on the CPU, against sentence-transformers' default `encode`.

    python -m benchmarks.encoding [--texts N] [--repeats N]

Both encode the same texts with the same weights and threads, in turns, without any cache.
"""

import argparse
import time
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import torch

from fairpipe.corpora.bios_samples import FindSurgeonNurseParams
from fairpipe.encoders.transformer import TransformerParams
from fairpipe.errors import one_message

MINILM = TransformerParams(
    model="sentence-transformers/all-MiniLM-L6-v2",
    revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
)
TARGET = 1.2
SAME_VECTORS = 1e-4  # the largest difference that counts as rounding

Encode = Callable[[list[str]], np.ndarray]


def sentence_transformers_encode() -> Encode:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MINILM.model, revision=MINILM.revision, device="cpu")
    del model[2]  # its normalisation: our vectors keep their length
    model.max_seq_length = MINILM.max_tokens
    return model.encode


def compare(text_count: int, repeats: int) -> None:
    texts = (FindSurgeonNurseParams().build().texts or [])[:text_count]
    encoders: dict[str, Encode] = {"fairpipe": MINILM.load("cpu").encode}
    if find_spec("sentence_transformers"):
        encoders["sentence-transformers"] = sentence_transformers_encode()

    vectors, seconds = {}, dict.fromkeys(encoders, np.inf)
    for _ in range(repeats):
        for name, encode in encoders.items():
            start = time.perf_counter()
            vectors[name] = encode(texts)
            seconds[name] = min(seconds[name], time.perf_counter() - start)

    print(f"{len(texts):,} biographies, {MINILM.label}, {torch.get_num_threads()} threads")
    for name, best in seconds.items():
        print(f"  {name}: {best:.1f} s, {len(texts) / best:.1f} texts/s (best of {repeats})")
    if len(encoders) == 1:
        print("  sentence-transformers is not installed, so the ratio is not measured")
        return
    difference = np.abs(vectors["fairpipe"] - vectors["sentence-transformers"]).max()
    ratio = seconds["sentence-transformers"] / seconds["fairpipe"]
    print(f"  {ratio:.2f} x (target {TARGET} x); largest difference in a vector {difference:.1e}")
    if difference > SAME_VECTORS:
        raise SystemExit("The vectors differ, so the times cannot be compared.")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--texts", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    with one_message():
        compare(options.texts, options.repeats)


if __name__ == "__main__":
    main()
