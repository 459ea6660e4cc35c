"""The fitted model: P(class, group | x), and the rules that turn it into a prediction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, get_type_hints

import numpy as np

from fairpipe.data.inputs import Inputs
from fairpipe.methods.auto.features import Featuriser
from fairpipe.methods.auto.learners import (
    BaseLearner,
    ClassGroupLogits,
    GivenScores,
    Linear,
    Mlp,
    SparseLinear,
)
from fairpipe.methods.auto.trees import Trees
from fairpipe.methods.auto.wrapped import Wrapped
from fairpipe.training.predictor import Arrays, Predictor

# The base models, in blending order. Saved models hold these names.
_MEMBERS: dict[str, Any] = {
    "scores": GivenScores,
    "estimator": Wrapped,
    "linear": Linear,
    "perceptron": Mlp,
    "sparse": SparseLinear,
    "trees": Trees,
}
# Defaults for the arrays that models saved in format version 2 lack.
_FORMAT_2 = {"design.ngrams.most_words": np.array([1000]), "offsets": np.zeros(0)}
_ROWS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Blend:
    """Multinomial regression of the cell on the base models' logits, which also calibrates them."""

    slopes: np.ndarray  # [term]: the weight of each base model's class logits and group logits
    mixing: np.ndarray  # [cell, score]: heavily penalised weights from every score to every cell
    bias: np.ndarray  # [class, group]

    def __call__(
        self, members: Sequence[ClassGroupLogits], allowed: np.ndarray | None
    ) -> np.ndarray:
        """P(class, group | x) as [class, group, row]. `allowed` is [group, row]."""
        logits = self.logits(*blend_features(members))
        if allowed is not None:
            logits[:, ~allowed] = -np.inf
        logits -= logits.max(axis=(0, 1))
        joint = np.exp(np.maximum(logits, -50, out=logits), out=logits)
        return joint / joint.sum(axis=(0, 1))

    def logits(self, terms: Sequence[Any], scores: Any) -> Any:
        """The logits [class, group, row]. It takes NumPy arrays, or tensors during training."""
        logits = (self.mixing @ scores).reshape(*self.bias.shape, -1) + self.bias[..., None]
        for slope, term in zip(self.slopes, terms, strict=True):
            logits += slope * term
        return logits


@dataclass(frozen=True)
class AutoModel(Predictor):
    """The blended base models and all the decision rules. `point` selects the rule in use."""

    kind = "auto"
    featuriser: Featuriser
    members: dict[str, BaseLearner]
    blend: Blend
    rules: np.ndarray  # [point, class, 2, group]; see `rule_rates.py`
    # [point, group + 1, class]. In a repair, a point below len(offsets) adds these to the repaired
    # model's scores instead of using `rules`. The last group index is for an unknown group.
    offsets: np.ndarray
    point: int

    def decide(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Return the decision scores, whose argmax is the class, and calibrated probabilities."""
        parts = [np.zeros((2, 0, len(self.blend.bias)))]
        for batch, joint in self._joints(inputs):
            parts.append(np.stack([self.scores(batch, joint), joint.sum(axis=1).T]))
        scores, probabilities = np.concatenate(parts, axis=1)
        return scores, probabilities / probabilities.sum(axis=1, keepdims=True)

    def logits(self, inputs: Inputs, device: str = "cpu") -> np.ndarray:
        return self.decide(inputs)[0]

    @classmethod
    def block_logits(
        cls, predictors: Sequence[Self], inputs: Inputs, device: str = "cpu"
    ) -> list[np.ndarray]:
        """Score several points of one frontier, running their shared base models only once."""
        first = predictors[0]
        batches = list(first._joints(inputs))
        empty = [np.zeros((0, len(first.blend.bias)))]
        return [np.vstack(empty + [point.scores(*b) for b in batches]) for point in predictors]

    def scores(self, inputs: Inputs, joint: np.ndarray) -> np.ndarray:
        """The decision scores [row, class], given `joint`, the inputs' P(class, group | x)."""
        if self.point >= len(self.offsets):
            a, b = self.rules[self.point].swapaxes(0, 1)
            return (np.einsum("kg,kgn->kn", a, joint) + b @ joint.sum(axis=0)).T
        if isinstance(frozen := self.members.get("estimator"), Wrapped):
            # Keep the frozen estimator's prediction. The added probabilities only rank the rows.
            return np.eye(len(joint))[frozen.decisions(inputs.raw)] + joint.sum(axis=1).T / 2
        groups = -1 if inputs.groups is None else inputs.groups
        return inputs.scores + self.offsets[self.point, groups]

    def _joints(self, inputs: Inputs) -> Iterator[tuple[Inputs, np.ndarray]]:
        shape = self.blend.bias.shape
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            batch = inputs[start : start + _ROWS_AT_ONCE]
            features = self.featuriser(batch)
            # Double precision keeps a row's result from depending on the rest of its batch.
            features = replace(features, dense=features.dense.astype(np.float64))
            raw = (member.terms(features, slice(None), shape) for member in self.members.values())
            terms = [
                ClassGroupLogits(classes.astype(float), groups.astype(float))
                for classes, groups in raw
            ]
            yield batch, self.blend(terms_to_blend(terms, batch), allowed_groups(batch, shape[1]))

    def to_arrays(self) -> Arrays:
        parts = {"design": self.featuriser, "blend": self.blend, **self.members}
        parts |= {"rules": self.rules, "offsets": self.offsets, "point": np.array([self.point])}
        arrays = {name: np.zeros(0) for name in self.members}  # marks which members are present
        for name, part in parts.items():
            arrays.update(_flatten(part, name))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], trusted: Sequence[str] = ()) -> Self:
        """`trusted` names types that a wrapped estimator may hold, besides the harmless ones."""
        arrays = {**_FORMAT_2, **arrays}
        members = {
            name: kind.load(arrays, trusted) if kind is Wrapped else _rebuild(kind, arrays, name)
            for name, kind in _MEMBERS.items()
            if name in arrays
        }
        featuriser, blend = _rebuild(Featuriser, arrays, "design"), _rebuild(Blend, arrays, "blend")
        point = int(arrays["point"][0])
        return cls(featuriser, members, blend, arrays["rules"], arrays["offsets"], point)


def terms_to_blend(terms: Sequence[ClassGroupLogits], inputs: Inputs) -> list[ClassGroupLogits]:
    """In a repair, zero the class logits of every base model but the one under repair."""
    if inputs.scores is None:
        return list(terms)
    return [terms[0], *(other._replace(classes=0 * other.classes) for other in terms[1:])]


def blend_features(members: Sequence[ClassGroupLogits]) -> tuple[list[np.ndarray], np.ndarray]:
    """Centre the terms [class or 1, group or 1, row], and average them to scores [score, row]."""
    terms = [np.moveaxis(term, 0, -1).copy() for member in members for term in member]
    terms = [term - term.mean(axis=(0, 1)) for term in terms]
    scores = [term.mean(axis=axis) for term, axis in zip(terms, [1, 0] * len(members), strict=True)]
    return terms, np.concatenate(scores)


def allowed_groups(inputs: Inputs, groups: int) -> np.ndarray | None:
    """Mask [group, row] of the groups each row may be in, or None if the inputs lack groups."""
    if inputs.groups is None:
        return None
    return (inputs.groups == np.arange(groups)[:, None]) | (inputs.groups < 0)


def _flatten(part: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays of nested dataclasses, with dotted names."""
    if isinstance(part, np.ndarray):
        yield name, np.ascontiguousarray(part)
    else:
        for key, field in (part.saved() if isinstance(part, Wrapped) else vars(part)).items():
            yield from _flatten(field, f"{name}.{key}")


def _rebuild(kind: Any, arrays: Mapping[str, np.ndarray], name: str) -> Any:
    if kind is np.ndarray:
        return arrays[name]
    fields = get_type_hints(kind).items()
    return kind(*(_rebuild(field, arrays, f"{name}.{key}") for key, field in fields))
