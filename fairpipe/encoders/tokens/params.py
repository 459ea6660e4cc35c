"""The kinds of token-level encoder.

`load(texts)` tokenises the texts and returns them with an encoder whose embedding table holds
just their tokens.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from pydantic import Field, PositiveInt

from fairpipe.downloads import Download, Sourced, fetch, pinned
from fairpipe.encoders.base import BaseEncoderParams
from fairpipe.encoders.fasttext import FastTextParams
from fairpipe.encoders.hub import HubModelParams, load_pretrained
from fairpipe.encoders.input_embeddings import InputEmbeddingsParams
from fairpipe.encoders.recipe import declared_recipe
from fairpipe.encoders.tokens.stock_heads import Activation, stock_head
from fairpipe.encoders.transformer import TransformerParams
from fairpipe.errors import FairpipeError

if TYPE_CHECKING:
    from fairpipe.encoders.tokens.interface import Loaded


Pooling = Literal["cls", "mean", "max", "lasttoken"]
_MOST_TOKENS = 512  # training on longer texts takes too much memory


class TrainableTransformerParams(HubModelParams):
    """Any Hugging Face encoder. Its word vectors are taken before positions are added."""

    kind: Literal["transformer"] = "transformer"
    pooling: Pooling = "mean"
    prompt: str = ""  # goes before every text
    lower_case: bool = False
    max_tokens: int = Field(default=256, ge=3)  # the model's own limit applies if it is lower
    head_activation: Activation = "tanh"  # of the task head's hidden layer

    @property
    def label(self) -> str:
        return f"{self.short_name} (fine-tuned, {self.pooling.replace('cls', 'CLS')})"

    def as_declared(self) -> Self:
        """A copy that follows the model's recipe, and has the head of transformers' classifier.

        With no recipe it pools as that classifier does. The task head takes the place of any
        layers that the recipe has after its pooling.
        """
        _, network, limit = load_pretrained(self.model, self.revision, self.max_tokens)
        changes: dict[str, Any] = {"max_tokens": limit}
        if head := stock_head(network.config):
            changes |= {"pooling": "cls", "head_activation": head.activation}
        if recipe := declared_recipe(self.model, self.revision):
            if recipe.pooling not in get_args(Pooling):
                raise FairpipeError(
                    f"{self.short_name} pools by {recipe.pooling}, which cannot be fine-tuned. Use "
                    "a method on frozen features, or another encoder."
                )
            changes |= vars(recipe) | {"max_tokens": min(recipe.max_tokens, _MOST_TOKENS)}
        return self.model_copy(update=changes)

    def load(self, texts: Sequence[str]) -> "Loaded":
        from fairpipe.encoders.tokens.transformer import load_transformer

        return load_transformer(self, texts)


class DeepMojiParams(Sourced, BaseEncoderParams):
    """DeepMoji with its published weights and vocabulary. The weights decide the widths."""

    kind: Literal["deepmoji"] = "deepmoji"
    max_tokens: PositiveInt = 150

    @property
    def label(self) -> str:
        return "DeepMoji (fine-tuned)"

    def published_files(self) -> dict[str, Download]:
        weights = "https://www.dropbox.com/s/q8lax9ary32c7t9/pytorch_model.bin?dl=1"
        return {
            "weights": Download(url=weights, size=85 * 2**20),
            "vocabulary": pinned("huggingface/torchMoji/model/vocabulary.json"),
        }

    def load(self, texts: Sequence[str]) -> "Loaded":
        from fairpipe.encoders.tokens.deepmoji import load_published

        weights, vocabulary = fetch(self.source("weights")), fetch(self.source("vocabulary"))
        return load_published(weights, vocabulary, self.max_tokens, texts)


class ScratchDeepMojiParams(BaseEncoderParams):
    """DeepMoji's architecture at any width, with random weights. It needs no download."""

    kind: Literal["deepmoji_scratch"] = "deepmoji_scratch"
    word_width: PositiveInt = 16
    units: PositiveInt = 12  # in each direction of each LSTM
    max_tokens: PositiveInt = 150

    @property
    def label(self) -> str:
        return f"DeepMoji's architecture ({4 * self.units + self.word_width}-d, from scratch)"

    def load(self, texts: Sequence[str]) -> "Loaded":
        from fairpipe.encoders.tokens.deepmoji import load_untrained

        return load_untrained(self.word_width, self.units, self.max_tokens, texts)


class BiRNNParams(BaseEncoderParams):
    """Two BiLSTMs over a frozen transformer's states, or over static word vectors."""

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

    def load(self, texts: Sequence[str]) -> "Loaded":
        from fairpipe.encoders.tokens.birnn import load_on_subwords, load_on_words

        if self.vectors.kind == "fasttext":
            return load_on_words(self.vectors, self.units, self.max_tokens, texts)
        transformer = TrainableTransformerParams(
            model=self.vectors.model, revision=self.vectors.revision, max_tokens=self.max_tokens
        )
        return load_on_subwords(transformer, self.vectors.kind == "transformer", self.units, texts)
