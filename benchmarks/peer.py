"""Sweeps against fairlib, with matching architectures, batches and rows.

FAIRLIB_PYTHON names the interpreter of an environment that has fairlib: install it with --no-deps,
beside torch, torchvision, seaborn and fairpipe's own dependencies.
"""

import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
from tabulate import tabulate

from benchmarks.workload import generated_problem, seconds, sweep
from fairpipe.methods import expand, method_named
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.workers import ComputeParams

TRAINING = TrainingParams(epochs=2)
_ADVERSARY = {"adv_debiasing": True, "adv_batch_size": 128}
# Our method and the hyperparameter that it sweeps, then fairlib's options for the same model.
CONTESTS: dict[str, tuple[str, str, dict[str, Any]]] = {
    # Vanilla has nothing to sweep; logit adjustment is its loss plus an offset.
    "vanilla": ("logit_adjust", "tau", {"n_hidden": 1}),
    "adversarial": ("ldam_adv", "lam", {"n_hidden": 1, "adv_n_hidden": 0, **_ADVERSARY}),
    "diverse adversaries": (
        "adv",
        "lam",
        {"adv_hidden_size": 256, "adv_num_subDiscriminator": 3, "adv_diverse_lambda": 10**3.7}
        | _ADVERSARY,
    ),
}
# Start-up and the first model warm fairlib up; the second model is timed.
_PROGRAM = """
import json, sys, time
import fairlib
for name in ("warm", "timed"):
    state = fairlib.BaseOptions().get_state(args=json.loads(sys.argv[1]) | {"exp_id": name}, silence=True)
    model = fairlib.networks.get_main_model(state)
    start = time.perf_counter()
    model.train_self()
print(time.perf_counter() - start)
"""  # noqa: E501


def fairlib_seconds(python: str, problem: Problem, options: dict[str, Any]) -> float:
    with TemporaryDirectory() as scratch:
        splits = {"train": problem.train, "dev": problem.dev, "test": problem.dev}
        for split, rows in splits.items():
            (folder := Path(scratch, split)).mkdir()
            for cell, name in enumerate(("neg_neg", "neg_pos", "pos_neg", "pos_pos")):
                np.save(folder / name, rows.features[2 * rows.labels + rows.groups == cell])
        shared = {"dataset": "Moji", "data_dir": scratch, "device_id": -1, "lr": 1e-3}
        shared |= {"emb_size": problem.width, "epochs": TRAINING.epochs, "batch_size": 128}
        command = [python, "-c", _PROGRAM, json.dumps(shared | options)]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"fairlib failed:\n{done.stderr}")
    return float(done.stdout.split()[-1])


def main() -> None:
    python = os.environ.get("FAIRLIB_PYTHON")
    if not python:
        print("Skipped: FAIRLIB_PYTHON is not set.")
        return
    problem, compute = generated_problem(6_400, 384), ComputeParams(device="cpu")
    values = np.linspace(0.1, 3, joblib.cpu_count() * compute.cpu_block).tolist()
    table = []
    for name, (method, swept, options) in CONTESTS.items():
        configs = expand(method_named(method), {swept: values})
        sweep(configs, generated_problem(256, 384), TRAINING, compute)
        ours = seconds(sweep, configs, problem, TRAINING, compute) / len(configs)
        theirs = fairlib_seconds(str(Path(python).absolute()), problem, options)
        table.append([name, ours, theirs, theirs / ours])
    print(tabulate(table, ["seconds a model", "ours", "fairlib", "speed-up"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
