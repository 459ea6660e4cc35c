"""Encoding biographies on the CPU, against sentence-transformers' three back ends in float32.

    python -m benchmarks.encoding [--texts N] [--repeats N] [--cpu-time]

All encode the same texts with the same weights and threads, in turns, without any cache. ONNX
Runtime and OpenVINO take part if `onnxruntime` and `openvino` are installed. sentence-transformers
reaches them through Optimum, whose releases need an older transformers. So here each runs the
model's ONNX export in the place of the torch network, inside the same `encode`.
"""

import argparse
import math
import os
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from tabulate import tabulate
from transformers.modeling_outputs import BaseModelOutput

from fairpipe.corpora.biographies import FindSurgeonNurseParams
from fairpipe.encoders.transformer import TransformerParams
from fairpipe.errors import exit_on_user_error

MINILM = TransformerParams(
    model="sentence-transformers/all-MiniLM-L6-v2",
    revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    pooling="declared",
)
ONNX_EXPORT = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
SAME_VECTORS = 1e-5  # the largest difference that counts as rounding

Runtime = Callable[[dict[str, np.ndarray]], np.ndarray]  # tokens to the last layer


def onnx_runtime() -> Runtime:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(hf_hub_download(*ONNX_EXPORT), options)
    return lambda tokens: session.run(None, tokens)[0]


def open_vino() -> Runtime:
    import openvino

    # Left alone, it computes in bfloat16 where the processor can.
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": torch.get_num_threads()}
    compiled = openvino.Core().compile_model(hf_hub_download(*ONNX_EXPORT), "CPU", options)
    return lambda tokens: compiled(tokens)[0]


def peer(runtime: Runtime | None = None) -> Any:
    model = SentenceTransformer(MINILM.model, revision=MINILM.revision, device="cpu")
    if runtime:

        def forward(input_ids: torch.Tensor, attention_mask: torch.Tensor, **_: Any) -> Any:
            tokens = {"input_ids": input_ids.numpy(), "attention_mask": attention_mask.numpy()}
            states = runtime(tokens | {"token_type_ids": np.zeros_like(tokens["input_ids"])})
            return BaseModelOutput(last_hidden_state=torch.from_numpy(states))

        model[0].auto_model.forward = forward
    return model


def compare(text_count: int, repeats: int, clock: Callable[[], float]) -> None:
    texts = (FindSurgeonNurseParams().build().texts or [])[:text_count]
    encoders = {"fairpipe": MINILM.load("cpu").encode, "torch": peer().encode}
    for package, runtime in (("onnxruntime", onnx_runtime), ("openvino", open_vino)):
        if find_spec(package):
            encoders[package] = peer(runtime()).encode
        else:
            print(f"{package} is not installed, so it is not measured")

    vectors, seconds = {}, dict.fromkeys(encoders, math.inf)
    for _ in range(repeats):
        for name, encode in encoders.items():
            start = clock()
            vectors[name] = encode(texts)
            seconds[name] = min(seconds[name], clock() - start)

    difference = max(np.abs(other - vectors["fairpipe"]).max() for other in vectors.values())
    if difference > SAME_VECTORS:
        raise SystemExit(f"The vectors differ by {difference:.1e}, so times cannot be compared.")
    print(f"{len(texts):,} biographies, {torch.get_num_threads()} threads, best of {repeats}")
    rows = [[name, len(texts) / best, best / seconds["fairpipe"]] for name, best in seconds.items()]
    print(tabulate(rows, ["", "texts/s", "our speed-up"], floatfmt=("", ".1f", ".2f")))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--texts", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    options = parser.parse_args(arguments)
    os.environ.update(ORT_DISABLE_TELEMETRY="1", CI="true")  # or the two runtimes report their use
    clock = time.process_time if options.cpu_time else time.perf_counter
    with exit_on_user_error():
        compare(options.texts, options.repeats, clock)


if __name__ == "__main__":
    main()
