"""The classification heads that transformers itself puts on each architecture.

Each is a dense layer on the first token, an activation and an output layer. The task head is
trained in the same form, so that `fairpipe export` can write a plain transformers model.
"""

from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from transformers import PretrainedConfig

Activation = Literal["tanh", "relu", "gelu"]


class HfClassifierHead(NamedTuple):
    dense: str  # the layers' names in the `...ForSequenceClassification` model
    output: str
    activation: Activation


_ROBERTA = HfClassifierHead("classifier.dense", "classifier.out_proj", "tanh")
_DEBERTA = HfClassifierHead("pooler.dense", "classifier", "gelu")
HF_HEADS = {
    "albert": HfClassifierHead("albert.pooler", "classifier", "tanh"),
    "bert": HfClassifierHead("bert.pooler.dense", "classifier", "tanh"),
    "camembert": _ROBERTA,
    "deberta": _DEBERTA,
    "deberta-v2": _DEBERTA,
    "distilbert": HfClassifierHead("pre_classifier", "classifier", "relu"),
    "electra": _ROBERTA._replace(activation="gelu"),
    "mpnet": _ROBERTA,
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
}
# For these, `export` can add a transformer layer that puts the tokens' mean in the first position.
_CAN_AVERAGE = {"bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta"}


def hf_classifier_head(config: "PretrainedConfig", pooling: str = "cls") -> HfClassifierHead | None:
    """The head that transformers uses for this architecture and pooling, or None if it has none."""
    can_pool = pooling == "cls" or (pooling == "mean" and config.model_type in _CAN_AVERAGE)
    is_decoder = getattr(config, "is_decoder", False)  # its first token sees none of the text
    return HF_HEADS.get(config.model_type) if can_pool and not is_decoder else None
