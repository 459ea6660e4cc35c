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

# In the order in which they are blended. Saved models hold these names.
_MEMBERS: dict[str, Any] = {
    "scores": GivenScores,
    "estimator": Wrapped,
    "linear": Linear,
    "perceptron": Mlp,
    "sparse": SparseLinear,
    "trees": Trees,
}
# What a model of format 2 means by the arrays that it lacks.
_FORMAT_2 = {"design.ngrams.most_words": np.array([1000]), "offsets": np.zeros(0)}
_ROWS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Blend:
    """Multinomial regression of the cell on the members' outputs, which calibrates them."""

    slopes: np.ndarray  # [term]: the weight of a term in the logit of its own cell
    mixing: np.ndarray  # [cell, score]: small weights of every class's and group's score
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
        """Of arrays, or in training of tensors."""
        logits = (self.mixing @ scores).reshape(*self.bias.shape, -1) + self.bias[..., None]
        for slope, term in zip(self.slopes, terms, strict=True):
            logits += slope * term
        return logits


@dataclass(frozen=True)
class AutoModel(Predictor):
    """A whole frontier, of which one `point` predicts."""

    kind = "auto"
    featuriser: Featuriser
    members: dict[str, BaseLearner]
    blend: Blend
    rules: np.ndarray  # [point, class, 2, group]; see `estimates.py`
    # [point, group + 1, class]. In a repair, the first points add these to the given model's scores
    # and use no rule. The last row is for an unknown group.
    offsets: np.ndarray
    point: int

    def decide(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The scores whose largest is the prediction, and the calibrated probabilities."""
        parts = [np.zeros((2, 0, len(self.blend.bias)))]
        for batch, joint in self._joints(inputs):
            parts.append(np.stack([self.scores(batch, joint), joint.sum(axis=1).T]))
        scores, chances = np.concatenate(parts, axis=1)
        return scores, chances / chances.sum(axis=1, keepdims=True)

    def logits(self, inputs: Inputs, device: str = "cpu") -> np.ndarray:
        return self.decide(inputs)[0]

    @classmethod
    def block_logits(
        cls, predictors: Sequence[Self], inputs: Inputs, device: str = "cpu"
    ) -> list[np.ndarray]:
        """The predictors are points of one frontier, so the base models run once."""
        first = predictors[0]
        batches = list(first._joints(inputs))
        empty = [np.zeros((0, len(first.blend.bias)))]
        return [np.vstack(empty + [point.scores(*b) for b in batches]) for point in predictors]

    def scores(self, inputs: Inputs, joint: np.ndarray) -> np.ndarray:
        """[row, class], from P(class, group | x) of these inputs."""
        if self.point >= len(self.offsets):
            a, b = self.rules[self.point].swapaxes(0, 1)
            return (np.einsum("kg,kgn->kn", a, joint) + b @ joint.sum(axis=0)).T
        if isinstance(frozen := self.members.get("estimator"), Wrapped):
            # Its own decision comes first, and the probabilities only rank the rows.
            return np.eye(len(joint))[frozen.decisions(inputs.raw)] + joint.sum(axis=1).T / 2
        groups = -1 if inputs.groups is None else inputs.groups
        return inputs.scores + self.offsets[self.point, groups]

    def _joints(self, inputs: Inputs) -> Iterator[tuple[Inputs, np.ndarray]]:
        shape = self.blend.bias.shape
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            batch = inputs[start : start + _ROWS_AT_ONCE]
            features = self.featuriser(batch)
            # In double precision, a row's result does not depend on the rows beside it.
            features = replace(features, dense=features.dense.astype(np.float64))
            each = (member.terms(features, slice(None), shape) for member in self.members.values())
            terms = [
                ClassGroupLogits(classes.astype(float), groups.astype(float))
                for classes, groups in each
            ]
            yield batch, self.blend(terms_to_blend(terms, batch), allowed_groups(batch, shape[1]))

    def to_arrays(self) -> Arrays:
        parts = {"design": self.featuriser, "blend": self.blend, **self.members}
        parts |= {"rules": self.rules, "offsets": self.offsets, "point": np.array([self.point])}
        arrays = {name: np.zeros(0) for name in self.members}  # says which members there are
        for name, part in parts.items():
            arrays.update(_flattened(part, name))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], trusted: Sequence[str] = ()) -> Self:
        """`trusted` names types that a wrapped estimator may hold, besides the harmless ones."""
        arrays = {**_FORMAT_2, **arrays}
        members = {
            name: kind.load(arrays, trusted) if kind is Wrapped else _rebuilt(kind, arrays, name)
            for name, kind in _MEMBERS.items()
            if name in arrays
        }
        featuriser, blend = _rebuilt(Featuriser, arrays, "design"), _rebuilt(Blend, arrays, "blend")
        point = int(arrays["point"][0])
        return cls(featuriser, members, blend, arrays["rules"], arrays["offsets"], point)


def terms_to_blend(terms: Sequence[ClassGroupLogits], inputs: Inputs) -> list[ClassGroupLogits]:
    """In a repair only the given scores tell the class. Other inputs only tell the group."""
    if inputs.scores is None:
        return list(terms)
    return [terms[0], *(other._replace(classes=0 * other.classes) for other in terms[1:])]


def blend_features(members: Sequence[ClassGroupLogits]) -> tuple[list[np.ndarray], np.ndarray]:
    """Each term [class or 1, group or 1, row], and each member's mean scores [score, row]."""
    terms = [np.moveaxis(term, 0, -1).copy() for member in members for term in member]
    terms = [term - term.mean(axis=(0, 1)) for term in terms]
    scores = [term.mean(axis=axis) for term, axis in zip(terms, [1, 0] * len(members), strict=True)]
    return terms, np.concatenate(scores)


def allowed_groups(inputs: Inputs, groups: int) -> np.ndarray | None:
    """[group, row], if the groups are among the inputs."""
    if inputs.groups is None:
        return None
    return (inputs.groups == np.arange(groups)[:, None]) | (inputs.groups < 0)


def _flattened(part: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    """Nested dataclasses of arrays, under dotted names."""
    if isinstance(part, np.ndarray):
        yield name, np.ascontiguousarray(part)
    else:
        for key, field in (part.saved() if isinstance(part, Wrapped) else vars(part)).items():
            yield from _flattened(field, f"{name}.{key}")


def _rebuilt(kind: Any, arrays: Mapping[str, np.ndarray], name: str) -> Any:
    if kind is np.ndarray:
        return arrays[name]
    fields = get_type_hints(kind).items()
    return kind(*(_rebuilt(field, arrays, f"{name}.{key}") for key, field in fields))
