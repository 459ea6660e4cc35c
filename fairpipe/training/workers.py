"""Where jobs run: on a GPU from this process, in one-thread processes on the CPU, or on Dask."""

import ctypes
import platform
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from multiprocessing import parent_process
from typing import Annotated, TypeVar

from pydantic import Field, PositiveInt

from fairpipe.errors import FairpipeError
from fairpipe.hardware import DEVICE_PATTERN, device_name
from fairpipe.schema import Params

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")

_CONNECT_SECONDS = 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_in_job = ContextVar("in_job", default=False)


class ComputeParams(Params):
    """Where and how jobs run. Results vary only by rounding, and by a GPU's own random numbers."""

    device: Annotated[str, Field(pattern=DEVICE_PATTERN)] = "auto"
    workers: PositiveInt | None = None  # CPU processes; by default one per core
    scheduler: str | None = None  # a Dask scheduler's address
    cpu_block: PositiveInt = 32  # the most heads trained together
    gpu_block: PositiveInt = 128
    tf32: bool = True
    mixed_precision: bool = True  # bfloat16 for fine-tuning on a GPU
    cuda_graphs: bool = True

    def on_gpu(self) -> bool:
        """Whether jobs use a GPU. A named one is not checked, as it may be on a Dask worker."""
        return (device_name("auto") if self.device == "auto" else self.device) != "cpu"

    def block_size(self) -> int:
        return self.gpu_block if self.on_gpu() else self.cpu_block


def run_jobs(
    function: Callable[[Shared, Job], Result],
    shared: Shared,
    jobs: Sequence[Job],
    compute: ComputeParams,
    is_cpu_only: Callable[[Job], bool] = lambda job: False,
) -> Iterator[Result]:
    """Yield `function(shared, job)` for every job, in the order in which they finish.

    Worker processes start once and serve later calls too. They share the large arrays in `shared`
    and do not copy them. On the CPU every job has one thread: that is faster than sharing cores,
    and makes results independent of the core count. A call from within a job runs serially.
    """
    if not jobs:
        return
    if compute.scheduler and not _in_job.get():
        yield from _on_dask(function, shared, jobs, compute.scheduler)
        return
    on_gpu = [job for job in jobs if compute.on_gpu() and not is_cpu_only(job)]
    on_cpu = [job for job in jobs if not compute.on_gpu() or is_cpu_only(job)]
    if compute.workers == 1 or len(jobs) == 1 or not on_cpu or _in_job.get():
        cpu_results: Iterator[Result] = (_with_one_thread(function, shared, job) for job in on_cpu)
    else:
        cpu_results = _start_processes(function, shared, on_cpu, compute.workers)
    yield from (function(shared, job) for job in on_gpu)
    yield from cpu_results


@contextmanager
def one_thread() -> Iterator[None]:
    import scipy.linalg  # noqa: F401  its BLAS must be loaded before it can be limited
    import torch
    from threadpoolctl import threadpool_limits

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Stop glibc from returning freed memory to the OS, to avoid page faults at every step.

    The settings outlast the `with` block, so use it only in a process that fairpipe started.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for megabytes in (32, 256):  # an old glibc ignores the second
        libc.mallopt(_M_MMAP_THRESHOLD, megabytes * 2**20)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    try:
        yield
    finally:
        libc.malloc_trim(0)  # otherwise loky suspects a memory leak, and replaces the worker


def _with_one_thread(function: Callable[[Shared, Job], Result], shared: Shared, job: Job) -> Result:
    with one_thread():
        return function(shared, job)


def _in_worker(function: Callable[[Shared, Job], Result], shared: Shared, job: Job) -> Result:
    is_own_process = parent_process() is not None  # with one core, joblib starts none
    token = _in_job.set(True)
    try:
        with keeping_freed_memory() if is_own_process else nullcontext():
            return _with_one_thread(function, shared, job)
    finally:
        _in_job.reset(token)


def _start_processes(
    function: Callable[[Shared, Job], Result],
    shared: Shared,
    jobs: Sequence[Job],
    workers: int | None,
) -> Iterator[Result]:
    """Start the jobs at once, without waiting for the returned iterator to be read."""
    from joblib import Parallel, delayed, parallel_config

    # loky mistakes torch's memory for a leak, replaces the worker between jobs, and warns.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    with parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(
            workers or -1, return_as="generator_unordered", batch_size=1, mmap_mode="c"
        )
    running = parallel(delayed(_in_worker)(function, shared, job) for job in jobs)

    def results() -> Iterator[Result]:
        try:
            yield from running
        except BrokenExecutor as error:
            raise FairpipeError(
                "a worker process was killed, most likely for memory. Lower compute.workers and "
                "run again: finished work is kept."
            ) from error

    return results()


def _on_dask(
    function: Callable[[Shared, Job], Result], shared: Shared, jobs: Sequence[Job], address: str
) -> Iterator[Result]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise FairpipeError("compute.scheduler needs Dask: install the `dask` extra") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise FairpipeError(
            f"no Dask scheduler answers at {address} (compute.scheduler)"
        ) from error
    with client, ExitStack() as cleanup:
        if client.amm.running():  # Dask's memory manager would drop broadcast copies
            client.amm.stop()
            cleanup.callback(client.amm.start)
        client.wait_for_workers(1)  # a cluster's workers may still be queued
        [scattered] = client.scatter([shared], broadcast=True, hash=False)
        # The scheduler runs a lost worker's job again on another.
        finishing = as_completed(
            [client.submit(_in_worker, function, scattered, job, pure=False) for job in jobs],
            loop=client.loop,
        )
        try:
            for future in finishing:
                yield future.result()
        except (CancelledError, KilledWorker) as error:
            raise FairpipeError(
                "Dask lost every worker that held the features, or one job keeps killing its "
                "worker. Check the workers' logs and run again: finished work is kept."
            ) from error
