"""The fitted model: P(class, group | x), and the rules that turn it into a prediction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, get_type_hints

import numpy as np

from fairpipe.data.inputs import Inputs
from fairpipe.methods.auto.blend import Blend
from fairpipe.methods.auto.design import Design
from fairpipe.methods.auto.given import GivenScores, Wrapped
from fairpipe.methods.auto.linear import Linear, SparseLinear
from fairpipe.methods.auto.member import Member, Terms
from fairpipe.methods.auto.perceptron import Perceptron
from fairpipe.methods.auto.trees import Trees
from fairpipe.training.predictor import Arrays, Predictor

# In the order in which they are blended. Saved models hold these names.
MEMBERS: dict[str, Any] = {
    "scores": GivenScores,
    "estimator": Wrapped,
    "linear": Linear,
    "perceptron": Perceptron,
    "sparse": SparseLinear,
    "trees": Trees,
}
_ROWS_AT_ONCE = 10_000


@dataclass(frozen=True)
class CrossFitted(Predictor):
    kind = "crossfit"
    design: Design
    members: dict[str, Member]
    blend: Blend
    rules: np.ndarray  # [point, class, 2, group]: the frontier, from the plain model on
    point: int  # the rule that predicts

    def joint(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """P(class, group | x) as [class, group, row], for some rows at a time."""
        shape = self.blend.bias.shape
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            views = self.design(inputs[start : start + _ROWS_AT_ONCE])
            # In double precision, a row's result does not depend on the rows beside it.
            views = replace(views, dense=views.dense.astype(np.float64))
            each = (member.terms(views, slice(None), shape) for member in self.members.values())
            terms = [Terms(*(term.astype(np.float64) for term in one)) for one in each]
            yield self.blend(blended(terms, inputs), allowed_groups(views.inputs, shape[1]))

    def decide(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The rule's gains and the calibrated probabilities, each [row, class]."""
        parts = [np.zeros((2, self.rules.shape[1], 0))]
        for joint in self.joint(inputs):
            parts.append(np.stack([gains(self.rules[self.point], joint), joint.sum(axis=1)]))
        scores, chances = np.concatenate(parts, axis=2)
        return scores.T, (chances / chances.sum(axis=0)).T

    def logits(self, inputs: Inputs, device: str = "cpu") -> np.ndarray:
        return self.decide(inputs)[0]

    @classmethod
    def block_logits(
        cls, predictors: Sequence[Self], inputs: Inputs, device: str = "cpu"
    ) -> list[np.ndarray]:
        joint = np.concatenate(list(predictors[0].joint(inputs)), axis=2)
        return [gains(model.rules[model.point], joint).T for model in predictors]

    def to_arrays(self) -> Arrays:
        arrays = _flattened(self.design, "design") | _flattened(self.blend, "blend")
        for name, member in self.members.items():
            arrays |= {name: np.zeros(0)} | _flattened(member, name)
        return arrays | {"rules": np.ascontiguousarray(self.rules), "point": np.array([self.point])}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], trusted: Sequence[str] = ()) -> Self:
        return cls(
            _rebuilt(Design, arrays, "design"),
            {
                name: _rebuilt(kind, arrays, name)
                for name, kind in MEMBERS.items()
                if name in arrays
            },
            _rebuilt(Blend, arrays, "blend"),
            arrays["rules"],
            int(arrays["point"][0]),
        )


def gains(rule: np.ndarray, joint: np.ndarray) -> np.ndarray:
    """[class, row]: the largest is the prediction. See `rule.py`."""
    return np.einsum("kg,kgn->kn", rule[:, 0], joint) + rule[:, 1] @ joint.sum(axis=0)


def blended(terms: Sequence[Terms], inputs: Inputs) -> list[Terms]:
    """A repair keeps the given model's opinion of the class: other inputs only tell the group."""
    if inputs.scores is None:
        return list(terms)
    return [terms[0], *(one._replace(classes=0 * one.classes) for one in terms[1:])]


def allowed_groups(inputs: Inputs, groups: int) -> np.ndarray | None:
    """[group, row], if the groups are among the inputs."""
    if inputs.groups is None:
        return None
    return (inputs.groups == np.arange(groups)[:, None]) | (inputs.groups < 0)


def _flattened(part: Any, name: str) -> Arrays:
    """Nested dataclasses of arrays, under dotted names."""
    if isinstance(part, np.ndarray):
        return {name: np.ascontiguousarray(part)}
    fields = part.to_arrays() if isinstance(part, Wrapped) else vars(part)
    return {k: v for key in fields for k, v in _flattened(fields[key], f"{name}.{key}").items()}


def _rebuilt(kind: Any, arrays: Mapping[str, np.ndarray], name: str) -> Any:
    if kind is np.ndarray:
        return arrays[name]
    if kind is Wrapped:
        return Wrapped.from_arrays({"skops": arrays[f"{name}.skops"]})
    fields = get_type_hints(kind).items()
    return kind(*(_rebuilt(field, arrays, f"{name}.{key}") for key, field in fields))
