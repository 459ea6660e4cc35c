"""Running a network over texts of uneven length, with little padding.

`SentenceTransformer.encode` pads more, and takes about a third longer on a CPU.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

# Small batches stay in a CPU's cache; a GPU needs large ones to be busy.
_CPU_BATCH_TOKENS = 1024
_GPU_BATCH_TOKENS = 32768


def encode_in_batches(
    network: Callable[[Tensor, Tensor], Tensor], token_ids: Sequence[list[int]], device: str
) -> np.ndarray:
    """Run `network(ids, mask)` on padded [batch, tokens] inputs. Returns float32 [texts, width]."""
    if not token_ids:
        return encode_in_batches(network, [[0]], device)[:0]  # no rows, but the right width
    lengths = np.array([len(ids) for ids in token_ids])

    @torch.no_grad()
    def run(rows: np.ndarray) -> np.ndarray:
        mask = np.arange(max(1, lengths[rows].max())) < lengths[rows, None]
        ids = np.zeros(mask.shape, dtype=np.int64)
        ids[mask] = np.concatenate([token_ids[row] for row in rows])
        vectors = network(torch.from_numpy(ids).to(device), torch.from_numpy(mask).to(device))
        return vectors.float().cpu().numpy().copy()  # a view could keep every token's vector alive

    batches = list(_batches(lengths, _CPU_BATCH_TOKENS if device == "cpu" else _GPU_BATCH_TOKENS))
    threads = torch.get_num_threads()
    if device == "cpu" and 1 < threads <= len(batches):
        # Each thread takes whole batches, so that none waits for another at every layer.
        pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
        try:
            results = list(pool.map(run, batches))
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)
    else:
        results = [run(rows) for rows in batches]
    return np.concatenate(results)[np.argsort(np.concatenate(batches))]


def _batches(lengths: np.ndarray, tokens: int) -> Iterator[np.ndarray]:
    """Row numbers, longest texts first, in batches of about this many tokens."""
    rows = np.argsort(-lengths, kind="stable")
    while len(rows):
        size = max(1, tokens // max(1, lengths[rows[0]]))
        yield rows[:size]
        rows = rows[size:]
