"""Loading a Hugging Face model and tokenising for it. No code from the model's files is run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from fairpipe.encoders.hub import HubModelParams
from fairpipe.errors import FairpipeError, as_user_error

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

MAX_TOKENS = 8192  # attention over more takes gigabytes for one text
TRIAL_TEXT = "a text"
_TEXTS_AT_ONCE = 4096  # bounds the tokeniser's memory


def load_pretrained(
    params: HubModelParams, max_tokens: int = MAX_TOKENS, *, frozen: bool = False
) -> "tuple[PreTrainedTokenizerBase, PreTrainedModel]":
    """The tokeniser and the float32 network. A `frozen` T5 is loaded without its decoder.

    The tokeniser's `model_max_length` is `max_tokens`, or the model's own limit if that is lower.
    """
    folder = params.folder()

    import torch
    from transformers import AutoConfig, AutoModel, AutoModelForTextEncoding, AutoTokenizer

    with quiet_loading(folder):
        family = AutoConfig.from_pretrained(folder, trust_remote_code=False).model_type
        tokeniser = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        drops_decoder = frozen and family in ("t5", "mt5", "umt5")
        loader = AutoModelForTextEncoding if drops_decoder else AutoModel
        network, report = loader.from_pretrained(
            folder,
            trust_remote_code=False,
            weights_only=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
    advice = "Choose a text encoder such as BERT."
    # transformers would fill these with random numbers. The pooler is never used.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise FairpipeError(f"the model in {folder} has no weights for {missing[0]}. {advice}")
    if network.config.is_encoder_decoder and not drops_decoder:
        raise FairpipeError(f"{params.model} has a decoder. {advice}")
    # Some models need images or sound, and DPR gives only a pooled vector.
    with (
        as_user_error(f"{params.model} gives no vectors for a text's tokens", advice),
        torch.no_grad(),
    ):
        _ = network(input_ids=torch.tensor([tokeniser.encode(TRIAL_TEXT)])).last_hidden_state
    positions = _usable_positions(network) or max_tokens
    tokeniser.model_max_length = min(max_tokens, tokeniser.model_max_length, positions)
    return tokeniser, network


@contextmanager
def quiet_loading(folder: Path) -> Iterator[None]:
    """Turn off transformers' own reports, and turn any failure into one message."""
    from transformers import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    advice = "If it is damaged, get it again. Models that need their own code are not supported."
    with as_user_error(f"cannot load the model in {folder}", advice):
        yield


def _usable_positions(network: "PreTrainedModel") -> int | None:
    """The most tokens that the network's position embeddings allow, or None for no limit."""
    positions = getattr(network.config, "max_position_embeddings", -1)
    table = getattr(getattr(network, "embeddings", None), "position_embeddings", None)
    if (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1  # RoBERTa and its relatives number positions from here
    return positions if positions > 0 else None


def tokenise(
    tokeniser: "PreTrainedTokenizerBase",
    texts: Sequence[str],
    limit: int,
    special_tokens: bool = True,
) -> Iterator[list[int]]:
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        part = list(texts[start : start + _TEXTS_AT_ONCE])
        yield from tokeniser(
            part, add_special_tokens=special_tokens, truncation=True, max_length=limit
        )["input_ids"]


def count_truncated(tokeniser: "PreTrainedTokenizerBase", texts: Sequence[str], limit: int) -> int:
    return sum(len(ids) > limit for ids in tokenise(tokeniser, texts, limit + 1))
