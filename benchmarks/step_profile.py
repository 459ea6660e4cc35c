"""Where the stacked trainer's time goes on one core: an epoch of LDAM_reg, by kind of operation."""

from collections import Counter

from tabulate import tabulate
from torch.autograd.profiler_util import FunctionEvent
from torch.profiler import profile

from benchmarks.trainer import COMPUTE, ROWS, TRAINING
from benchmarks.workload import generated_problem, regularised
from fairpipe.methods import train_block
from fairpipe.training.memory import keeping_freed_memory
from fairpipe.training.workers import one_thread

KINDS = {
    "First-layer products": ("mm", "addmm"),
    "Adam": ("_fused_adam_",),
    "tanh and its gradient": ("sigmoid_", "add", "tanh_backward"),
    "Output products": ("bmm", "baddbmm_"),
    "Norms, biases and copies": ("mul", "sum", "copy_"),
}
REST = "Other operations"


def kind_of(event: FunctionEvent) -> str:
    name = event.name.removeprefix("aten::")
    return next((kind for kind, names in KINDS.items() if name in names), REST)


def microseconds(width: int) -> Counter[str]:
    job = (
        regularised(COMPUTE.cpu_block),
        generated_problem(ROWS[width], width),
        TRAINING,
        0,
        COMPUTE,
    )
    for _ in range(2):  # the first grows the heap, and page faults would count as products
        with profile() as profiler:
            train_block(*job)
    spent: Counter[str] = Counter()
    for event in profiler.events() or []:
        spent[kind_of(event)] += event.self_cpu_time_total
    return spent


def main() -> None:
    with keeping_freed_memory(), one_thread():
        columns = [microseconds(width) for width in ROWS]
    rows = [[kind, *(each[kind] / each.total() for each in columns)] for kind in (*KINDS, REST)]
    print(tabulate(rows, ["share of the time", *(f"{width}-d" for width in ROWS)], floatfmt=".0%"))


if __name__ == "__main__":
    main()
