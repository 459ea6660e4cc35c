"""Turning the params into a list of grid searches, and validating every name in them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from fairpipe.corpora.table import TableParams
from fairpipe.data.settings import SettingParams
from fairpipe.errors import FairpipeError
from fairpipe.experiment.params import (
    FinetuneParams,
    Grids,
    PipelineParams,
    SingleModelParams,
    as_param_errors,
    require_known,
)
from fairpipe.experiment.params_file import merged
from fairpipe.methods import all_methods, expand, method_named
from fairpipe.methods.interface import Grid, Method
from fairpipe.records import CONFIGURED
from fairpipe.schema import Params
from fairpipe.storage import digest


@dataclass(frozen=True)
class Search:
    """The grids to train on one setting (a dataset sampled at given class and group ratios)."""

    dataset: str
    setting: str  # the setting's key in params.yaml
    name: str  # the setting's name in reports
    ratios: SettingParams
    grids: dict[str, list[Method]]  # by the method's name in reports
    seeds: list[int]  # the seeds of the repeats that run this search
    finetune: FinetuneParams | None = None  # None for frozen features


def plan_searches(params: PipelineParams) -> list[Search]:
    """List every search, in an order that does not depend on the order of the params' keys."""
    if taken := params.own.keys() & params.active.datasets.keys():
        raise FairpipeError(f"own.{min(taken)}: the profile has a dataset of that name")
    for name, grid in params.active.grids.items():
        _configs(name, grid, "grids", token_level=False)
    searches = [search for name in params.datasets for search in _searches_of(params, name)]
    trained = {CONFIGURED, "vanilla", *(name for search in searches for name in search.grids)}
    require_known("report.compare", params.report.compare, trained)
    return _filter_by_only(searches, params)


def plan_configured(params: PipelineParams, searches: list[Search]) -> list[Search]:
    """List a search of the model under `loss` for every search on frozen features."""
    if params.loss is None:
        return []
    grids = {CONFIGURED: _configured_model(params.loss)}
    return [replace(search, grids=grids) for search in searches if not search.finetune]


def params_key(params: PipelineParams, searches: list[Search]) -> str:
    """A hash that is equal for params that train the same runs, whatever their seeds."""

    def explicit(values: Params, *keys: str) -> Any:
        return values.model_dump(mode="json", exclude_unset=True, include=set(keys) or None)

    described = []
    for search in searches:
        dataset = params.datasets[search.dataset]
        rows = search.name, explicit(search.ratios), explicit(dataset, "corpus", "folds", "repeats")
        if search.finetune:
            models = explicit(search.finetune, "encoder", "training", "probes")
        else:
            models = explicit(params.active.training), explicit(dataset, "encoder", "training")
        grids = {name: list(map(explicit, configs)) for name, configs in search.grids.items()}
        described.append([search.dataset, rows, models, grids])
    return digest(params.preset, described)


def _searches_of(params: PipelineParams, name: str) -> Iterator[Search]:
    dataset, shared = params.datasets[name], params.active.grids
    sweep, finetune, settings = dataset.sweep, dataset.finetune, _settings(params, name)
    if isinstance(dataset.corpus, TableParams) and name not in params.own:
        raise FairpipeError(f"{name}: put a table under `own`, where DVC tracks its file")
    known = {*shared, *all_methods()}
    require_known(f"{name}.sweep.only", sweep.only or [], known)
    require_known(f"{name}.sweep.skip", sweep.skip, known)
    require_known(f"{name}.same_corpus_as", filter(None, [dataset.same_corpus_as]), params.datasets)
    _require_prefixes(f"{name}.sweep.grids", sweep.grids, settings)
    if finetune:
        _require_prefixes(f"{name}.finetune.grids", finetune.grids, settings)
        require_known(f"{name}.finetune.probes", finetune.probes, settings)
    names = _setting_names(settings, name, is_own=name in params.own)
    seeds = params.active.seeds[: dataset.repeats]
    selected = set(shared if sweep.only is None else sweep.only) - set(sweep.skip)

    for key, ratios in sorted(settings.items()):
        overrides = _grids_for(key, sweep.grids)
        grids, where = merged(shared, overrides), f"{name}.sweep.grids"
        frozen = {
            method: _configs(method, grids.get(method, {}), where, token_level=False)
            for method in sorted(selected | set(overrides))
        }
        if frozen:
            yield Search(name, key, names[key], ratios, frozen, seeds)
        if finetune and (configs := _token_configs(finetune, key, f"{name}.finetune.grids")):
            yield Search(name, key, names[key], ratios, configs, finetune.seeds or seeds, finetune)


def _settings(params: PipelineParams, name: str) -> dict[str, SettingParams]:
    settings = params.datasets[name].settings
    if not settings:
        return {"natural" if name in params.own else name: SettingParams()}
    if isinstance(settings, dict):
        return settings
    require_known(f"{name}.settings", settings, params.settings)
    return {key: params.settings[key] for key in settings}


def _setting_names(settings: dict[str, SettingParams], name: str, is_own: bool) -> dict[str, str]:
    names = {key: setting.reported_name(key) for key, setting in settings.items()}
    reported = list(names.values())
    if repeated := [setting for setting in reported if reported.count(setting) > 1]:
        raise FairpipeError(f"{name}.settings: two settings are both {repeated[0]}")
    if not is_own:
        return names
    # A user's settings start with their dataset's name.
    stem = name.replace("_", "-")
    return {key: stem if len(names) == 1 else f"{stem}-{names[key]}" for key in names}


def _require_prefixes(where: str, prefixes: Iterable[str], settings: Iterable[str]) -> None:
    for prefix in prefixes:
        if not any(key.startswith(prefix) for key in settings):
            raise FairpipeError(f"{where}.{prefix}: no setting's key starts with {prefix!r}")


def _grids_for(setting: str, by_prefix: dict[str, Grids]) -> Grids:
    """Merge the grids of every prefix of the setting's key, from the shortest to the longest."""
    grids: Grids = {}
    for prefix in sorted(by_prefix, key=len):
        if setting.startswith(prefix):
            grids = merged(grids, by_prefix[prefix])
    return grids


def _token_configs(finetune: FinetuneParams, setting: str, where: str) -> dict[str, list[Method]]:
    configs, shared = {}, finetune.model_dump(include={"relative", "tolerance"})
    for name, grid in sorted(_grids_for(setting, finetune.grids).items()):
        method = method_named(str(grid.get("method", name)))
        defaults = _known_values(method, shared) if method.baseline else {}
        configs[name] = _configs(name, defaults | grid, where, token_level=True)
    return configs


def _configs(name: str, grid: Grid, where: str, token_level: bool) -> list[Method]:
    """Expand a grid over its method's `default_grid`. With a `method` key, `name` is an alias."""
    grid = dict(grid)
    method = method_named(str(grid.pop("method", name)))
    if method.trains_encoder != token_level:
        place = "a dataset's `finetune.grids`" if method.trains_encoder else "`grids`"
        verb = "trains" if method.trains_encoder else "does not train"
        raise FairpipeError(f"{where}.{name}: {method.name} {verb} the encoder. Put it in {place}")
    with as_param_errors(where, name):
        configs = expand(method, dict(sorted((method.default_grid | grid).items())))
    if not configs:
        raise FairpipeError(f"{where}.{name}: a list of values is empty")
    return configs


def _configured_model(loss: SingleModelParams) -> list[Method]:
    """The configuration under `loss`; for `auto`, all its points, to choose among as in `fit`."""
    values, method = loss.model_extra or {}, method_named(loss.method)
    if method.trains_encoder:
        raise FairpipeError(
            f"loss.method: {method.name} trains the encoder. Set its ε under a dataset's "
            "`finetune.grids`, or choose a method on frozen features, such as perturb_sentence."
        )
    frozen = [other for other in all_methods().values() if not other.trains_encoder]
    if unknown := values.keys() - {field for other in frozen for field in other.model_fields}:
        raise FairpipeError(f"loss.{min(unknown)}: unknown key; no method has it")
    with as_param_errors("loss"):
        for other in frozen:  # reject an invalid value even if this method does not use it
            other(**_known_values(other, values))
        frontier = method.default_grid if "point" in method.default_grid else {}
        return expand(method, frontier | _known_values(method, values))


def _known_values(method: type[Method], values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in method.model_fields}


def _filter_by_only(searches: list[Search], params: PipelineParams) -> list[Search]:
    """Keep the datasets, settings and methods that `only` names; all of a kind if it names none."""
    only = set(params.only)
    aliases = {  # a dataset can also be named by its section or its paper
        name: {name, dataset.section, dataset.section.partition("_")[0]} - {""}
        for name, dataset in params.datasets.items()
    }
    settings = {search.setting for search in searches} - aliases.keys()
    methods = {name for search in searches for name in search.grids}
    require_known("only", only, settings.union(methods, *aliases.values()))

    named = {name for name in aliases if aliases[name] & only}
    with_setting = {search.dataset for search in searches if search.setting in only & settings}
    searches = [s for s in searches if s.dataset in (named or with_setting or aliases)]
    searches = [s for s in searches if s.setting in only or s.dataset not in with_setting]
    if only & methods:
        searches = [
            replace(
                search, grids={name: search.grids[name] for name in search.grids if name in only}
            )
            for search in searches
            if only & search.grids.keys()
        ]
    if not searches:
        raise FairpipeError(f"there is nothing to train: no dataset has all of {params.only}")
    return searches
