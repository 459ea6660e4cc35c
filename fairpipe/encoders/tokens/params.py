"""The params of the trainable encoders.

`load(texts)` tokenises the texts, and returns the tokens with an encoder whose embedding table has
rows for those tokens only. Modules that need torch are imported there.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Self, get_args

from pydantic import Field, PositiveInt

from fairpipe.downloads import Download, DownloadableParams, pinned
from fairpipe.encoders.base import BaseEncoderParams
from fairpipe.encoders.hub import HubModelParams
from fairpipe.encoders.pretrained import load_pretrained, tokenise
from fairpipe.encoders.recipe import declared_recipe
from fairpipe.encoders.tokens.deepmoji_words import read_vocabulary, split_words, word_ids
from fairpipe.encoders.tokens.hf_heads import Activation, hf_classifier_head
from fairpipe.encoders.transformer import TransformerParams
from fairpipe.encoders.word_vectors import FastTextParams, InputEmbeddingsParams
from fairpipe.errors import FairpipeError

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

    from fairpipe.encoders.tokens.interface import TokenEncoder, Tokens
    from fairpipe.encoders.tokens.transformer import Transformer

Pooling = Literal["cls", "mean", "max", "lasttoken"]
_MAX_DECLARED_TOKENS = 512  # training on longer texts takes too much memory


class TrainableTransformerParams(HubModelParams):
    """Any Hugging Face encoder. Its word vectors are taken before positions are added."""

    kind: Literal["transformer"] = "transformer"
    pooling: Pooling = "mean"
    prompt: str = ""  # goes before every text
    lower_case: bool = False
    max_tokens: int = Field(default=256, ge=3)  # the model's own limit applies if it is lower
    head_activation: Activation = "tanh"  # for the task head's hidden layer

    @property
    def label(self) -> str:
        return f"{self.short_name} (fine-tuned, {self.pooling.replace('cls', 'CLS')})"

    def with_model_defaults(self) -> Self:
        """A copy with the model's sentence-transformers settings and its usual head activation.

        Without such settings, it pools as transformers' classifier does. The task head replaces
        any layers that the model declares after its pooling.
        """
        recipe = declared_recipe(self)
        if recipe and recipe.pooling not in get_args(Pooling):
            raise FairpipeError(
                f"{self.short_name} pools by {recipe.pooling}, which cannot be fine-tuned. Use a "
                "method on frozen features, or another encoder."
            )
        wanted = min(recipe.max_tokens, _MAX_DECLARED_TOKENS) if recipe else self.max_tokens
        tokeniser, network = load_pretrained(self, wanted)
        changes: dict[str, object] = {}
        if head := hf_classifier_head(network.config):
            changes |= {"pooling": "cls", "head_activation": head.activation}
        if recipe:
            changes |= vars(recipe)
        return self.model_copy(update=changes | {"max_tokens": tokeniser.model_max_length})

    def load_full_vocabulary(self) -> "tuple[PreTrainedTokenizerBase, PreTrainedModel]":
        """A tokeniser that applies the prompt, and the network with its whole vocabulary."""
        from tokenizers import normalizers
        from transformers import PreTrainedTokenizerFast

        tokeniser, network = load_pretrained(self, self.max_tokens)
        # The prompt and the casing go into the tokeniser, so that a saved model applies them too.
        if self.prompt or self.lower_case:
            backend = tokeniser.backend_tokenizer
            steps = [backend.normalizer] if backend.normalizer else []
            if self.lower_case:
                steps.insert(0, normalizers.Lowercase())
            if self.prompt:
                steps.insert(0, normalizers.Prepend(self.prompt))
            backend.normalizer = normalizers.Sequence(steps)
            tokeniser = PreTrainedTokenizerFast(
                tokenizer_object=backend,
                model_max_length=tokeniser.model_max_length,
                **tokeniser.special_tokens_map,
            )
        # A checkpoint without a pooler gets a random one. It is never used, but would change the
        # key under which runs are stored.
        for name, parameter in network.named_parameters():
            if "pooler" in name:
                parameter.detach().zero_()
        return tokeniser, network

    def load(
        self, texts: Sequence[str], special_tokens: bool = True
    ) -> "tuple[Tokens, Transformer]":
        from fairpipe.encoders.tokens.interface import Tokens
        from fairpipe.encoders.tokens.transformer import Transformer, prune_embeddings

        tokeniser, network = self.load_full_vocabulary()
        token_ids = tokenise(tokeniser, texts, tokeniser.model_max_length, special_tokens)
        tokens = Tokens.from_lists(token_ids).compacted()
        prune_embeddings(network, tokens.vocabulary)
        return tokens, Transformer(network, self.pooling, self.head_activation)


class PublishedDeepMoji(DownloadableParams):
    """What frozen and trainable DeepMoji share. The published weights decide the widths."""

    kind: Literal["deepmoji"] = "deepmoji"
    max_tokens: PositiveInt = 150

    def published_files(self) -> dict[str, Download]:
        weights = "https://www.dropbox.com/s/q8lax9ary32c7t9/pytorch_model.bin?dl=1"
        return {
            "weights": Download(url=weights, size=85 * 2**20),
            "vocabulary": pinned("huggingface/torchMoji/model/vocabulary.json"),
        }


class DeepMojiParams(PublishedDeepMoji, BaseEncoderParams):
    @property
    def label(self) -> str:
        return "DeepMoji (fine-tuned)"

    def load(self, texts: Sequence[str]) -> "tuple[Tokens, TokenEncoder]":
        from fairpipe.encoders.tokens.interface import Tokens
        from fairpipe.encoders.tokens.recurrent import read_deepmoji

        vocabulary = read_vocabulary(self.path("vocabulary"))
        token_ids = (word_ids(text, vocabulary)[: self.max_tokens] for text in texts)
        tokens = Tokens.from_lists(token_ids).compacted()
        return tokens, read_deepmoji(self.path("weights"), len(vocabulary), tokens.vocabulary)


class ScratchDeepMojiParams(BaseEncoderParams):
    """DeepMoji's architecture at any width, with random weights. It needs no download."""

    kind: Literal["deepmoji_scratch"] = "deepmoji_scratch"
    word_width: PositiveInt = 16
    units: PositiveInt = 12  # the hidden size of each direction of each LSTM
    max_tokens: PositiveInt = 150

    @property
    def label(self) -> str:
        return f"DeepMoji's architecture ({4 * self.units + self.word_width}-d, from scratch)"

    def load(self, texts: Sequence[str]) -> "tuple[Tokens, TokenEncoder]":
        from fairpipe.encoders.tokens.interface import Tokens
        from fairpipe.encoders.tokens.recurrent import DeepMoji

        tokens = Tokens.from_words(split_words(text)[: self.max_tokens] for text in texts)
        words = len(tokens.vocabulary)
        return tokens, DeepMoji(words, self.word_width, self.units, pretrained=False)


class BiRNNParams(BaseEncoderParams):
    """Two BiLSTMs over a frozen transformer's last layer, or over static word vectors."""

    kind: Literal["birnn"] = "birnn"
    vectors: TransformerParams | InputEmbeddingsParams | FastTextParams = Field(
        discriminator="kind"
    )
    units: PositiveInt = 512
    max_tokens: int = Field(default=256, ge=3)

    @property
    def label(self) -> str:
        return f"BiRNN over {self.vectors.label}"

    def downloads(self) -> list[Download]:
        return self.vectors.downloads()

    def fetch(self) -> None:
        self.vectors.fetch()

    def load(self, texts: Sequence[str]) -> "tuple[Tokens, TokenEncoder]":
        from fairpipe.encoders.tokens.interface import Tokens
        from fairpipe.encoders.tokens.recurrent import ContextualBiRNN, StaticBiRNN

        if self.vectors.kind == "fasttext":
            tokens = Tokens.from_words(text.split()[: self.max_tokens] for text in texts)
            return tokens, StaticBiRNN(self.vectors.word_vectors(tokens.vocabulary), self.units)
        is_contextual = self.vectors.kind == "transformer"
        tokens, transformer = TrainableTransformerParams(
            model=self.vectors.model, revision=self.vectors.revision, max_tokens=self.max_tokens
        ).load(texts, special_tokens=is_contextual)
        if is_contextual:
            return tokens, ContextualBiRNN(transformer, self.units)
        return tokens, StaticBiRNN(transformer.table.weight.detach().numpy(), self.units)
