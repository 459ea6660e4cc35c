"""Saving a user's fitted estimators with skops, and loading them only with trusted types."""

import re
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from typing import Any

from fairpipe.errors import FairpipeError

# Types in ordinary pipelines that skops does not trust, but that only hold numbers or compute.
# Trees are not among them: skops warns that a crafted one reads memory out of bounds.
_HARMLESS = re.compile(
    r"builtins\.object|numpy\.(dtype|mean|median)|scipy\.interpolate\._bsplines\.BSpline"
    r"|scipy\._lib\.array_api_compat\.numpy\._aliases\.asarray|sklearn\.("
    r"calibration\._(CalibratedClassifier|SigmoidCalibration|TemperatureScaling)"
    r"|compose\._column_transformer\.make_column_selector"
    r"|feature_selection\._univariate_selection\.(chi2|f_classif)"
    r"|feature_selection\._mutual_info\.mutual_info_classif"
    r"|gaussian_process\.(kernels\.[A-Z][A-Za-z]+|_gpc\._BinaryGaussianProcessClassifierLaplace)"
    r"|metrics\.(_scorer\._\w*Scorer|_(classification|ranking)\.\w+_(score|loss))"
    r"|model_selection\._split\.\w*(Fold|Split)"
    r"|neural_network\._stochastic_optimizers\.\w+Optimizer"
    r"|utils\._metadata_requests\.\w*MetadataRequest)"
)


def dump(estimators: object) -> tuple[bytes, dict[str, str]]:
    """Return the skops file's bytes, and the versions of the libraries whose objects it holds."""
    skops = _skops()
    try:
        saved = skops.dumps(estimators)
        types = skops.get_untrusted_types(data=saved)
        if nameless := [name for name in types if "<" in name]:
            raise TypeError(f"{nameless[0]} has no name by which to load it. Use `def`")
    except (TypeError, ValueError) as error:
        raise FairpipeError(f"skops cannot save the estimator: {error}") from error
    distributions = packages_distributions() if types else {}
    libraries = {"scikit-learn", "numpy", "scipy", "skops"}
    libraries |= {name for kind in types for name in distributions.get(kind.split(".")[0], [])}
    return saved, {name: _version(name) for name in sorted(libraries)}


def load(saved: bytes, versions: dict[str, str], trusted: Sequence[str]) -> Any:
    skops = _skops()
    mismatches = "".join(
        f" It was saved with {name} {then}, and this is {_version(name)}: "
        f"pip install {name}=={then}."
        for name, then in versions.items()
        if then != _version(name)
    )
    try:
        types = skops.get_untrusted_types(data=saved)
        unsafe = [name for name in types if not (name in trusted or _HARMLESS.fullmatch(name))]
        estimators = None if unsafe else skops.loads(saved, trusted=types)
    except Exception as error:  # another version's objects can raise anything
        advice = mismatches or " Use the libraries, and their versions, that saved it."
        raise FairpipeError(f"the model's estimator does not open: {error}.{advice}") from error
    if unsafe:
        raise FairpipeError(
            f"the model's estimator holds types that a crafted file could abuse. If you trust its "
            f"source, use fairpipe.load(folder, trusted={unsafe}), or "
            f"--trust {','.join(unsafe)}.{mismatches}"
        )
    if mismatches:
        warnings.warn(f"the model's estimator may predict differently.{mismatches}", stacklevel=2)
    return estimators


def _skops() -> Any:
    """Import skops without torch. It imports all of scikit-learn, whose torch adapter is unused."""
    adapter = "sklearn.externals.array_api_compat.torch"
    modules: dict[str, Any] = sys.modules
    modules.setdefault(adapter, None)  # which makes its import fail
    try:
        import skops.io
    finally:
        if modules[adapter] is None:
            del modules[adapter]
    return skops.io


def _version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:
        return "not installed"
