"""Check every method on the GPU against the CPU, time the trainer, and project the paper's grid.

Needs neither dvc nor a network: python benchmarks/gpu.py
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate

sys.path.pop(0)  # this folder, whose files would shadow packages
sys.path.insert(0, str(Path(__file__).parents[1]))  # so that a bare checkout is enough


from benchmarks.plain_loop import train_one
from benchmarks.workload import generated_problem, generated_rows, regularised, seconds, sweep
from fairpipe.data.dataset import SPLITS
from fairpipe.experiment.params import load_params
from fairpipe.experiment.plan import plan_searches
from fairpipe.methods import all_methods, blocks, expand
from fairpipe.methods.interface import Method
from fairpipe.schema import Params
from fairpipe.search.runner import train_runs
from fairpipe.training.devices import matmul_precision
from fairpipe.training.problem import Problem, Rows, TrainingParams
from fairpipe.training.workers import ComputeParams

AGREEMENT = 0.97  # of predictions, since TF32 rounds
AGREEMENT_WITH_DROPOUT = 0.9  # a GPU draws other random numbers
POOL_ROWS = 40_000  # in each training cell of the tweets
GRID_EPOCHS = 20  # an assumption: patience is 11, so a head trains for at least 12


def agree(
    configs: list[Method],
    problem: Problem,
    test: Rows,
    training: Params,
    modes: dict[str, ComputeParams],
) -> bool:
    """Whether each mode predicts as the CPU does."""

    def predictions(compute: ComputeParams) -> np.ndarray:
        runs = train_runs(configs, problem, {"test": test}, training, 0, compute)
        return np.stack([run.predictions["test"] for run in runs])

    on_cpu = predictions(ComputeParams(device="cpu"))
    shares = np.array([(predictions(mode) == on_cpu).mean(axis=1) for mode in modes.values()])
    needed = [AGREEMENT_WITH_DROPOUT if getattr(c, "dropout", 0) else AGREEMENT for c in configs]
    table = zip([config.name for config in configs], needed, *shares, strict=True)
    headers = ["predictions equal to the CPU's", "needed", *modes]
    print(tabulate(table, headers, floatfmt=".4f"), end="\n\n")
    return bool((shares >= needed).all())


def check_methods(modes: dict[str, ComputeParams], small: bool) -> bool:
    """The first and last configuration of each, which differ in their switches."""
    grids = [expand(method) for method in all_methods().values() if method.reads == "features"]
    configs = list(dict.fromkeys(grid[end] for grid in grids for end in (0, -1)))
    problem = generated_problem(500 if small else 8_000, 32)
    # At ten times the papers' learning rate, ADV and INLP magnify rounding even on one CPU.
    training = TrainingParams(hidden=32, epochs=3, restore_best=False)
    return agree(configs, problem, generated_rows(4_000, 32, 2, stereotyping=0.5), training, modes)


def check_token_methods(device: str, small: bool) -> bool:
    """One epoch of each on the demo's tweets. Dev is scored once, so that no choice can flip."""
    dataset = load_params(profile="demo").datasets["tweets_text"]
    assert dataset.finetune is not None
    corpus = dataset.corpus.build()
    no_features = np.empty((len(corpus), 0), np.float32)
    rows = Rows(no_features, corpus.labels, corpus.groups, np.array(corpus.texts, object))
    train, dev, test = (rows.take(corpus.row_ids[split][:: 10 if small else 1]) for split in SPLITS)
    problem = Problem(train, dev, corpus.shape, encoder=dataset.finetune.encoder)
    once = {"epochs": 1, "evaluations_per_epoch": 1}
    training = dataset.finetune.training.model_copy(update=once)
    configs = [method() for method in all_methods().values() if method.trains_encoder]
    exact = ComputeParams(device=device, tf32=False, mixed_precision=False)
    # INLP runs on the CPU and magnifies its encoder's rounding, so only float32 can check it.
    trained = [config for config in configs if config.name != "inlp_finetuned"]
    return agree(configs, problem, test, training, {"float32": exact}) & agree(
        trained, problem, test, training, {"mixed precision": ComputeParams(device=device)}
    )


def paper_blocks(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The heads and the training rows of each stacked block that `paper` searches on tweets."""
    found = []
    for search in plan_searches(load_params(profile="paper")):
        if search.dataset == "tweets":
            shares, scale = search.ratios.cell_shares(), search.ratios.size
            rows = POOL_ROWS * (scale / shares[1].sum() if scale else 1 / shares.max())
            stacked = [c for configs in search.grids.values() for c in configs if c.stacked]
            found += [(len(block), round(rows)) for block in blocks(stacked, size)]
    heads, rows_of_block = np.transpose(found)
    return heads, rows_of_block


def time_training(modes: dict[str, ComputeParams], device: str, small: bool) -> None:
    rows, width = (512, 64) if small else (100_000, 2304)
    problem, training = generated_problem(rows, width), TrainingParams(epochs=2)
    with matmul_precision(torch.device(device), tf32=True):
        plain = min(seconds(train_one, problem, (10.0, training, device)) for _ in range(2))
    sizes, work = paper_blocks(ComputeParams().gpu_block)
    minutes = GRID_EPOCHS / training.epochs * work / rows / 60  # for each second measured here
    table = [["plain loop", plain / training.epochs, 1, plain * sizes @ minutes]]
    for name, compute in modes.items():
        heads = compute.block_size()
        one, full = (seconds(sweep, regularised(n), problem, training, compute) for n in (1, heads))
        grid = (one + (full - one) * (sizes - 1) / (heads - 1)) @ minutes
        table.append([name, full / heads / training.epochs, plain * heads / full, grid])
    headers = ["seconds a head and epoch", "speed-up", f"grid at {GRID_EPOCHS} epochs, minutes"]
    print(tabulate(table, [f"{rows:,} x {width}", *headers], floatfmt=".3f"))
    print(
        f"\nThe grid is the search on tweets: {sizes.sum():,} heads in {len(sizes)} blocks, all "
        "priced as LDAM_reg. Further repeats, and the CPU fits of INLP and its like, come on top."
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--small", action="store_true", help="only try the script out")
    options = parser.parse_args(arguments)
    modes = {"stacked": ComputeParams(device=options.device, cuda_graphs=False)}
    if options.device != "cpu":
        if not torch.cuda.is_available():
            print("Skipped: there is no GPU.")
            return
        print(f"{torch.cuda.get_device_name(options.device)}, torch {torch.__version__}\n")
        modes["stacked, CUDA graphs"] = ComputeParams(device=options.device)
    agrees = check_methods(modes, options.small)
    agrees &= check_token_methods(options.device, options.small)
    time_training(modes, options.device, options.small)
    if not agrees:
        raise SystemExit("Some method agrees with the CPU on too few rows.")


if __name__ == "__main__":
    main()
