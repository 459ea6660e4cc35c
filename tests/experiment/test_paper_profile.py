"""The `paper` profile, on small files in the upstream formats from a local server."""

import json

import pandas as pd
import pytest

from fairpipe.errors import FairpipeError
from fairpipe.experiment.corpus import fetch_datasets
from fairpipe.experiment.params_file import merged, read_yaml
from fairpipe.experiment.pipeline import reproduce
from tests.corpora.conftest import server, upstream
from tests.experiment.small import ROOT, pipeline_in

__all__ = ["server", "upstream"]

SETTINGS = {
    *(f"stereo-0.{ratio}" for ratio in (5, 6, 7, 8)),
    *(f"imbalance-0.{ratio}" for ratio in (7, 8, 9)),
    *("original", "skew-90", "skew-95", "surgeon-nurse", "professions", "professions-static"),
}


def shrunk(grids):
    """The same grids with one value each, and few rounds of INLP."""
    if isinstance(grids, dict):
        return {key: 3 if key == "rounds" else shrunk(value) for key, value in grids.items()}
    return [min(grids, key=lambda value: abs(value - 1))] if isinstance(grids, list) else grids


@pytest.fixture
def pipeline(upstream, tmp_path):
    """With the real params, but for the hosts and the sizes."""
    params = read_yaml(ROOT / "params.yaml") | {"profile": "paper"}
    params["compute"] |= {"device": "cpu", "workers": 1}
    paper = params["profiles"]["paper"]
    paper["seeds"] = [0]
    paper["training"] |= {"hidden": 8, "epochs": 2, "batch_size": 32, "learning_rate": 0.05}
    paper["grids"] = shrunk(paper["grids"])
    paper["datasets"] = merged(params.pop("datasets"), paper["datasets"])

    served = {
        kind: getattr(upstream, kind)()
        for kind in ("moji_features", "moji_text", "bios", "deepmoji", "fasttext")
    } | {"transformer": upstream.bert(), "given": {}}
    for dataset in paper["datasets"].values():
        sources = [dataset["corpus"], dataset["encoder"]]
        if sweep := dataset.get("sweep"):
            sweep["grids"] = shrunk(sweep["grids"])
        if finetune := dataset.get("finetune"):
            sources.append(finetune["encoder"].get("vectors", finetune["encoder"]))
            if "vectors" in finetune["encoder"]:
                finetune["encoder"]["units"] = 4
            finetune["training"] = {"hidden": 8, "epochs": 1, "protected_epochs": 1}
            finetune["grids"] = shrunk(finetune["grids"])
        for source in sources:
            source |= served[source["kind"]]
    pipeline = pipeline_in(tmp_path, params)
    for dataset in pipeline.params.datasets.values():
        tuned = dataset.finetune.encoder.downloads() if dataset.finetune else []
        downloads = [*dataset.corpus.downloads(), *dataset.encoder.downloads(), *tuned]
        assert all(download.url.startswith(upstream.server.url("")) for download in downloads)
    return pipeline


@pytest.mark.slow
def test_fetch_and_then_the_whole_profile_offline(pipeline, server, cache, tmp_path):
    fetch_datasets(pipeline.params, pipeline.plans["repeat"])
    assert [folder.name for folder in cache.iterdir()] == ["downloads"]
    server.stop()
    results = pd.read_csv(reproduce(tmp_path, params_file=tmp_path / "params.yaml") / "results.csv")

    assert set(results.setting) == SETTINGS
    assert {"ldam_reg", "adv", "inlp", "perturb_word", "configured"} <= set(results.method)
    birnn = results[results.encoder.str.contains("BiRNN") & (results.method == "perturb_word")]
    assert set(birnn.setting) == {"professions", "professions-static"}
    assert all(name in " ".join(results.encoder) for name in ("DeepMoji", "tiny-bert", "FastText"))
    plain = results.query("dataset == 'tweets' and setting == 'stereo-0.5' and method == 'vanilla'")
    assert plain.accuracy.item() > 0.7
    recorded = json.loads((tmp_path / "data/paper/runs/downloads.json").read_text())
    assert server.url("pos_pos.npy") in recorded["tweets"]


def test_a_missing_source_is_named_with_the_way_to_run_the_rest(pipeline, server, tmp_path):
    (server.folder / "neg_neg.npy").unlink()
    with pytest.raises(FairpipeError) as failure:
        reproduce(tmp_path, params_file=tmp_path / "params.yaml", paper="subramanian")
    assert server.url("neg_neg.npy") in str(failure.value)
    assert "`only: [surgeon_nurse]`" in str(failure.value)
