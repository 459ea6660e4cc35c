"""Tiny transformers with random weights, and texts for them in which the group is a shortcut."""

import numpy as np
import pandas as pd
import torch
import transformers

FILLERS = ["the", "a", "of", "and"]
UNTRAINED = ["zebra", "quartz", "violin", "meadow"]  # in the vocabulary, and in no training text
_WORDS = ["bad", "good", "north", "south", *FILLERS, *UNTRAINED]


def write_encoder(folder, model_type="bert", padding_side="right"):
    vocabulary = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *_WORDS]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"hidden_dim": 16} if model_type == "distilbert" else {"intermediate_size": 16}
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(vocabulary),
        max_position_embeddings=32,
        pad_token_id=1,
        initializer_range=0.3,  # so that the first token's vector depends on the words
        **sizes,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    ids = {word: code for code, word in enumerate(vocabulary)}
    transformers.BertTokenizer(
        vocab=ids, model_max_length=24, padding_side=padding_side
    ).save_pretrained(folder)
    return folder


def with_recipe(encoder, folder, pooling):
    """A copy of the encoder that declares a pooling, a prompt and a limit of 12 tokens."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    tokens = Transformer(str(encoder), max_seq_length=12)
    modules = [tokens, Pooling(tokens.get_embedding_dimension(), pooling)]
    prompts = {"prompts": {"query": "good great "}, "default_prompt_name": "query"}
    SentenceTransformer(modules=modules, **prompts).save(str(folder), create_model_card=False)
    return folder


def biased_texts(rows, seed=0):
    """One word hints at the label. Another gives away the group, which mostly agrees with it."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=rows)
    groups, hints = (labels ^ (rng.random(rows) < flips) for flips in (0.1, 0.2))
    texts = [
        " ".join([_WORDS[hint], _WORDS[2 + group], *rng.choice(FILLERS, 6)])
        for hint, group in zip(hints, groups, strict=True)
    ]
    return pd.DataFrame(
        {
            "text": texts,
            "label": np.array(["no", "yes"])[labels],
            "group": np.array(["a", "b"])[groups],
            "age": 20 + 25 * groups + rng.integers(25, size=rows),
        }
    )


def new_texts(rows=40):
    """Each has words that training never saw. The last is longer than the encoder reads."""
    rng = np.random.default_rng(1)
    texts = [" ".join([*rng.choice(_WORDS, 2), *rng.choice(UNTRAINED, 2)]) for _ in range(rows)]
    return [*texts, "bad unheard-of", "good violin " * 40]
