import shutil
from pathlib import Path

import pytest
import yaml

from fairpipe.errors import FairpipeError
from fairpipe.experiment.params import load_params
from fairpipe.experiment.params_file import read_yaml
from fairpipe.experiment.pipeline import Pipeline
from tests.experiment.small import ROOT


@pytest.fixture
def planned(tmp_path):
    def plan(changes="{}", profile="demo"):
        (path := tmp_path / "changes.yaml").write_text(changes)
        return Pipeline(load_params(path, profile), tmp_path)

    return plan


def in_demo(text):
    return f"profiles: {{demo: {{{text}}}}}"


def in_tweets(text, dataset="tweets"):
    return in_demo(f"datasets: {{{dataset}: {{{text}}}}}")


def grids(pipeline, dataset, setting, finetuned=False):
    by_place = {(s.dataset, s.setting, bool(s.finetune)): s for s in pipeline.plans["repeat"]}
    return by_place[dataset, setting, finetuned].grids


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("los: {rho: 1}", "los: unknown key"),
        ("loss: {rh: 1}", "loss.rh: unknown key"),
        ("loss: {rho: -1}", "loss.rho: Input should be greater than or equal to 0, not -1"),
        ("loss: {rho: .nan}", "loss.rho: Input should be a finite number"),
        ("loss: {method: ldam_rag}", "Did you mean 'ldam_reg'"),
        ("loss: {method: perturb_word}", "perturb_word trains the encoder"),
        ("preset: nope", "preset: 'nope' is not one of"),
        ("only: [twets]", "only: 'twets' is not one of"),
        ("only: [professions, ldam_reg]", "there is nothing to train"),
        ("compute: {device: gpu}", "compute.device"),
        ("report: {compare: [auto, autto]}", "report.compare: 'autto'"),
        ("settings: {stereo_80: {stereotyping: 1.2}}", "settings.stereo_80.stereotyping"),
        ("settings: {stereo_80: {stereotyping: 0.7}}", "two settings are both stereo-0.7"),
        ("datasets: {twets: {folds: 2}}", "datasets.twets.corpus: Field required"),
        (in_demo("training: {epochs: 0}"), "profiles.demo.training.epochs"),
        (in_demo("seeds: [1, 1]"), "profiles.demo.seeds: an entry is repeated"),
        (in_demo("grids: {ldm: null}"), "grids.ldm"),
        (in_demo("grids: {ldam: {rho: [1]}}"), "grids.ldam.rho: unknown key"),
        (in_demo("grids: {auto: {tau: 1}}"), "grids.auto.tau: unknown key"),
        (in_demo("grids: {ldam: {scale: []}}"), "grids.ldam: a list of values is empty"),
        (in_demo("grids: {perturb_word: {}}"), "Put it in a dataset's `finetune.grids`"),
        (in_tweets("sweep: {skip: [focl]}"), "tweets.sweep.skip: 'focl' is not one of"),
        (in_tweets("sweep: {only: [focl]}"), "tweets.sweep.only: 'focl' is not one of"),
        (in_tweets("sweep: {grids: {sterio: {}}}"), "no setting's key starts with 'sterio'"),
        (in_tweets("settings: [stereo_85]"), "tweets.settings: 'stereo_85' is not one of"),
        (in_tweets("same_corpus_as: x"), "tweets.same_corpus_as: 'x'"),
        (
            in_tweets("corpus: {kind: table, file: a, text: b, label: c, group: d}"),
            "put a table under `own`",
        ),
        (
            in_tweets("finetune: {grids: {stereo: {inlp: {}}}}", "tweets_text"),
            "inlp does not train the encoder",
        ),
        (in_tweets("finetune: {probes: {skew: happy}}", "tweets_text"), "probes: 'skew'"),
        ("loss: {rho: 1}\nloss: {rho: 2}", "line 2 repeats the key loss"),
        ("loss: {rho: 1", "not valid YAML"),
        ("", "must hold keys and values"),
    ],
)
def test_a_bad_param_is_refused_by_name_before_any_work(planned, tmp_path, text, message):
    with pytest.raises(FairpipeError) as refusal:
        planned(text)
    assert message in str(refusal.value)
    assert not (tmp_path / "data").exists()


def test_the_order_of_keys_never_matters(planned):
    def reversed_keys(values):
        if not isinstance(values, dict):
            return values
        return {key: reversed_keys(values[key]) for key in reversed(values)}

    text = yaml.safe_dump(reversed_keys(read_yaml(ROOT / "params.yaml")), sort_keys=False)
    first, second = planned(), planned(text)
    assert (first.plans, first.keys) == (second.plans, second.keys)


@pytest.mark.parametrize(
    ("change", "changed"),
    [
        (in_demo("seeds: [7]"), set()),
        ("compute: {cpu_block: 3}", set()),
        ("loss: {rho: 0.1}", {"configured"}),
        (in_demo("grids: {cw: {beta: 0.5}}"), {"repeat"}),
        (in_tweets("finetune: {tolerance: 0.5}", "tweets_text"), {"repeat"}),
        (in_demo("training: {epochs: 2}"), {"repeat", "configured"}),
        (in_tweets("encoder: {width: 9}"), {"repeat", "configured"}),
        (in_tweets("corpus: {class_strength: 0.5}"), {"repeat", "configured"}),
        ("settings: {skew_90: {size: 0.5}}", {"repeat", "configured"}),
    ],
)
def test_a_change_makes_stale_just_the_records_that_it_affects(planned, change, changed):
    before, after = planned().keys, planned(change).keys
    assert {kind for kind in before if before[kind] != after[kind]} == changed


@pytest.mark.parametrize(
    ("only", "places", "methods"),
    [
        ("surgeon_nurse", {"surgeon_nurse"}, None),
        ("wang_bios", {"professions", "professions_static"}, None),
        ("skew_90, surgeon_nurse, tweets", {"skew_90", "surgeon_nurse"}, None),
        ("skew_90, cw, inlp", {"skew_90"}, {"cw", "inlp"}),
        ("perturb_word_static", {"stereo_80"}, {"perturb_word_static"}),
    ],
)
def test_one_key_narrows_the_run(planned, only, places, methods):
    searches = planned(f"only: [{only}]").plans["repeat"]
    assert {search.setting for search in searches} == places
    assert methods in (None, {name for search in searches for name in search.grids})


def test_a_setting_is_named_after_its_ratios_and_not_its_key(planned):
    changed = planned("settings: {stereo_80: {stereotyping: 0.75}, skew_90: {positive: 0.85}}")
    names = {search.setting: search.name for search in changed.plans["repeat"]}
    assert (names["stereo_80"], names["skew_90"]) == ("stereo-0.75", "imbalance-0.85-stereo-0.9")
    assert (names["imbalance_70"], names["skew_95"]) == ("imbalance-0.7", "skew-95")


def test_the_paper_profile_has_the_papers_grids(planned):
    paper = planned(profile="paper")
    table1, table2 = (grids(paper, "tweets", key) for key in ("stereo_80", "skew_90"))
    assert [len(table1[name]) for name in ("ldam", "ldam_reg", "ldam_adv")] == [9, 171, 171]
    assert [len(table2[name]) for name in ("ldam", "ldam_reg", "ldam_adv")] == [22, 726, 726]
    assert ("adv" in table1, "adv" in table2) == (True, False)


def test_the_sample_profile_follows_the_protocol(planned):
    sample = planned(profile="sample")
    for search in sample.plans["repeat"]:
        if sample.params.datasets[search.dataset].section:
            assert len(search.seeds) >= (6 if search.finetune else 12)
        assert not search.finetune or search.finetune.training.epochs >= 2
    tweets = grids(sample, "tweets", "stereo_80")
    for method, key, ends in [
        ("ldam_iw", "scale", (0.01, 30)),
        ("ldam_reg", "rho", (0.0001, 100)),
        ("ldam_adv", "lam", (0.0001, 100)),
        ("adv", "lam", (0.01, 100)),
        ("inlp", "directions", (1, 300)),
    ]:
        values = [getattr(config, key) for config in tweets[method]]
        assert (min(values), max(values)) == ends


def test_the_as_published_preset_undoes_the_corrections(planned):
    published = planned("preset: as_published")
    frozen = grids(published, "tweets", "stereo_70")
    assert not published.params.active.training.restore_best
    assert {config.absent_cell for config in frozen["ldam_reg"]} == {"zero"}
    assert [(config.directions, config.learn_on) for config in frozen["inlp"]] == [(115, "pool")]
    assert grids(published, "tweets_text", "stereo_70", True)["perturb_word"][0].tolerance == 1


def leaves(values, prefix=""):
    """By dotted key, as `-S` names them."""
    if not isinstance(values, dict) or not values:
        return {prefix[:-1]: values}
    return {k: v for key in values for k, v in leaves(values[key], f"{prefix}{key}.").items()}


def test_setting_a_key_changes_that_key_alone(tmp_path):
    """Each key gets a value of its own, which two uses of one anchor could not both keep."""
    hydra = pytest.importorskip("dvc.utils.hydra")
    path = Path(shutil.copy(ROOT / "params.yaml", tmp_path))
    before = leaves(read_yaml(path))
    changes = {key: index for index, key in enumerate(before) if before[key] != {}}
    first_half = dict(list(changes.items())[: len(changes) // 2])
    hydra.apply_overrides(path, [f"{key}={value}" for key, value in first_half.items()])
    assert leaves(read_yaml(path)) == before | first_half
