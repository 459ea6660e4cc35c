"""`fit` with a method that trains the encoder; `export`; `--device`; `--continuous`."""

import json
import pickle
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from transformers import AutoModel, pipeline

from fairpipe import FairClassifier, load
from fairpipe.cli import main
from fairpipe.encoders.tokens.hf_heads import _CAN_AVERAGE, HF_HEADS
from fairpipe.fitting import plan
from fairpipe.fitting.model import Model
from fairpipe.methods import all_methods, perturb_tokens
from tests.own_data.tiny_encoders import (
    UNTRAINED,
    biased_texts,
    new_texts,
    with_recipe,
    write_encoder,
)

FIT = "fit rows.csv --text text --label label --out model --json"
BY_GROUP = f"{FIT} --group group"


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def rows(fairpipe, monkeypatch):
    """A small table in rows.csv, and training that takes a few steps in this process."""
    real = plan.default_finetuning
    brief = {"epochs": 1, "evaluations_per_epoch": 2, "protected_epochs": 1, "batch_size": 32}
    monkeypatch.setattr(plan, "default_finetuning", lambda *a: real(*a).model_copy(update=brief))
    monkeypatch.setattr(plan, "cpu_count", lambda: 1)
    monkeypatch.setattr(perturb_tokens.PerturbWord, "default_grid", {"epsilon": [0.1, 0.3]})
    (frame := biased_texts(240)).to_csv("rows.csv", index=False)
    return frame


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, encoder):
    """A model with `fit`'s own training params, whose encoder has since been deleted."""
    folder = tmp_path_factory.mktemp("fitted")
    shutil.copytree(encoder, folder / "encoder")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("FAIRPIPE_CACHE", str(folder / "cache"))
        patch.setattr(plan, "cpu_count", lambda: 1)
        patch.setattr(perturb_tokens.PerturbWord, "default_grid", {"epsilon": [0.3]})
        biased_texts(2400).to_csv("rows.csv", index=False)
        main(f"{BY_GROUP} --method perturb_word --encoder encoder".split())
    shutil.rmtree(folder / "encoder")
    return folder / "model"


def test_the_perturbation_closes_the_gap_that_plain_fine_tuning_has(fitted):
    card = json.loads((fitted / "card.json").read_text())
    assert card["method"] == "perturb_word"
    assert card["plain"]["gap_rms"] > 0.4 > 2 * card["gap_rms"]
    assert card["macro_f1"] > 0.7
    assert "fine-tuned encoder" in (fitted / "card.md").read_text()
    assert not list((fitted.parent / "cache").rglob("*.npz"))


def test_predict_and_load_need_no_encoder_and_give_the_cards_scores(fairpipe, fitted):
    done = fairpipe(
        "predict", fitted, fitted.parent / "rows.csv", "--out", "out.csv", "--device=cpu"
    )
    assert "Device" not in done.err
    predicted = pd.read_csv("out.csv")
    test = predicted[pd.read_csv(fitted / "splits.csv").split == "test"]
    card = json.loads((fitted / "card.json").read_text())
    assert (test.prediction == test.label).mean() == pytest.approx(card["accuracy"])
    chances = load(fitted).predict_proba(predicted.text)
    np.testing.assert_allclose(chances[:, 1], predicted.probability_yes, atol=1e-5)


def test_words_that_training_never_saw_keep_the_encoders_vectors(fitted, encoder):
    tokeniser, saved = Model.load(fitted).finetuned.modules
    original = AutoModel.from_pretrained(encoder).get_input_embeddings().weight
    unseen, seen = map(tokeniser.convert_tokens_to_ids, (UNTRAINED, ["good"]))
    assert torch.equal(saved.table.weight[unseen], original[unseen])
    assert not torch.equal(saved.table.weight[seen], original[seen])


def test_transformers_gives_predicts_classes_from_the_export(fairpipe, fitted):
    pd.DataFrame({"text": new_texts()}).to_csv("new.csv", index=False)
    assert "1 text(s) are longer" in fairpipe("predict", fitted, "new.csv", "--out=out.csv").err
    assert "truncation=True" in fairpipe("export", fitted, "--out=exported").err
    results = pipeline("text-classification", "exported")(new_texts(), truncation=True)
    labels = [result["label"] for result in results]
    assert labels == pd.read_csv("out.csv").prediction.tolist()
    assert set(labels) == {"no", "yes"}


@pytest.mark.filterwarnings("ignore:.*(truncated|plain model is trained|torch.jit)")
@pytest.mark.parametrize(
    ("model_type", "pooling"),
    [(name, "cls") for name in HF_HEADS] + [(name, "mean") for name in sorted(_CAN_AVERAGE)],
)
def test_every_stock_head_computes_what_was_trained(fairpipe, rows, model_type, pooling):
    folder = write_encoder(Path("encoder"), model_type, padding_side="left")
    if pooling == "mean":
        folder = with_recipe(folder, Path("declaring"), pooling)
    model = FairClassifier(method="perturb_word", encoder=str(folder)).fit(rows.text, rows.label)
    model.save("model")
    assert fairpipe("export model --out exported").status == 0
    results = pipeline("text-classification", "exported")(
        new_texts(), truncation=True, top_k=None, batch_size=8
    )
    scores = [{one["label"]: one["score"] for one in result}["yes"] for result in results]
    margins = model.decision_function(new_texts())
    np.testing.assert_allclose(scores, softmax(np.c_[0 * margins, margins], 1)[:, 1], atol=1e-5)


def test_export_replaces_only_its_own_unchanged_files(fairpipe, fitted):
    fairpipe("export", fitted, "--out", fitted).refused("is the saved model")
    fairpipe("export", fitted, "--out", fitted / "inner").refused("lies in it")
    fairpipe("export", fitted, "--out", fitted.parent).refused("would delete them")
    shutil.copytree(fitted, "other")
    fairpipe("export", fitted, "--out=other").refused("not an earlier export's")
    assert [fairpipe("export", fitted, "--out=exported").status for _ in range(2)] == [0, 0]
    Path("exported/model.safetensors").write_bytes(b"trained further")
    fairpipe("export", fitted, "--out=exported").refused("model.safetensors")
    assert Path("exported/model.safetensors").read_bytes() == b"trained further"


def test_export_refuses_other_models_by_cause(fairpipe, rows):
    fairpipe("export nowhere --out exported").refused("not a saved model")
    frozen = Path(__file__).parent / "format_2/auto"
    fairpipe("export", frozen, "--out=exported").refused("fine-tunes no encoder")
    write_encoder(Path("encoder"), "roformer")
    done = fairpipe(f"{BY_GROUP} --method finetuned --encoder encoder")
    assert done.status == 0 and "`fairpipe export` will not take it" in done.err
    assert "the plain model is kept" in Path("model/card.md").read_text(encoding="utf-8")
    fairpipe("export model --out exported").refused("mean-pooled roformer", "DistilBERT")
    assert not Path("exported").exists()


@pytest.mark.parametrize("method", [n for n, one in all_methods().items() if one.trains_encoder])
def test_every_token_level_method_fits_despite_weights_and_missing_groups(
    fairpipe, rows, encoder, method
):
    gapped = rows.assign(group=rows.group.mask(rows.index % 7 == 0), w=1 + rows.index % 3)
    gapped.to_csv("rows.csv", index=False)
    done = fairpipe(f"{BY_GROUP} --weight w --method {method} --encoder", encoder)
    assert done.json["candidates"][-1]["name"].startswith(("plain", method))
    assert set(load("model").predict(rows.text)) <= {"no", "yes"}


def test_a_stopped_fit_goes_on_after_its_last_finished_run(fairpipe, rows, encoder, monkeypatch):
    line, real, jobs = (
        f"{BY_GROUP} --method perturb_word --encoder",
        perturb_tokens.train_tokens,
        [],
    )
    whole = fairpipe(line, encoder).json

    def stopped_at_the_third(corpus, job, device):
        jobs.append(job.name)
        if len(jobs) == 3:
            raise KeyboardInterrupt
        return real(corpus, job, device)

    monkeypatch.setattr(perturb_tokens, "train_tokens", stopped_at_the_third)
    assert fairpipe(line, encoder).status == 130
    assert fairpipe(line, encoder).json == whole
    assert jobs[2:] == ["perturb_word (epsilon=0.3)"] * 2


def test_a_long_run_reports_its_progress(fairpipe, rows, encoder, monkeypatch):
    monkeypatch.setattr("fairpipe.progress._LOG_PAUSE", 0)
    done = fairpipe(f"{BY_GROUP} --method finetuned --encoder", encoder)
    assert "finetuned: epoch 1.00 of 1" in done.err


def test_the_classifier_fine_tunes_on_raw_texts_and_can_be_saved_and_pickled(rows, encoder):
    model = FairClassifier(method="perturb_word", encoder=str(encoder), device="cpu")
    model.fit(rows.text, rows.label, sensitive_features=rows.group).save("model")
    assert not any(bytes(encoder.parent) in path.read_bytes() for path in Path("model").iterdir())
    assert "max_tokens 24" in Path("model/card.md").read_text(encoding="utf-8")
    chances = model.predict_proba(rows.text)
    for again in (load("model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(again.predict_proba(rows.text), chances)
    with pytest.raises(ValueError, match="reads texts and no features"):
        model.fit(rows[["age"]], rows.label, sensitive_features=rows.group)


def test_decorrelated_rows_keep_the_shares_of_classes_and_groups_but_not_their_tie():
    labels, groups = np.repeat([[0, 0, 1, 1, 1], [0, 1, 0, 1, -1]], [640, 160, 40, 160, 9], axis=1)
    dataset = SimpleNamespace(labels=labels, groups=groups, weights=None, shape=(2, 2))
    drawn = plan.decorrelate_groups(dataset, np.arange(1009), 0)
    cells = np.bincount(2 * labels[drawn] + groups[drawn])
    np.testing.assert_allclose(cells, np.outer([800, 200], [0.68, 0.32]).ravel(), atol=1)


def test_a_continuous_attribute_is_compared_with_plain_and_with_bins(
    fairpipe, rows, encoder, monkeypatch
):
    real, regressed = perturb_tokens.train_tokens, []

    def watched(corpus, job, device):
        regressed.append(corpus.attribute is not None)
        return real(corpus, job, device)

    monkeypatch.setattr(perturb_tokens, "train_tokens", watched)
    rows = biased_texts(1000)  # from 50 dev rows, a probe's R² is anywhere from −0.1 to 0.5
    rows.assign(age=rows.age.mask(rows.index % 20 == 0)).to_csv("rows.csv", index=False)
    card = fairpipe(f"{FIT} --group age --continuous --encoder", encoder).json
    assert regressed == [False, True, True, False, False]
    assert len(card["by_group"]) == 4 and len(card["candidates"]) == 3
    compared = card["continuous"]
    assert compared["chosen"]["gap"]["value"] == pytest.approx(card["gap"]["value"])
    assert compared["bins"]["name"].startswith("on bins: perturb_word")
    assert compared["plain"]["probe_r2"]["linear"] > 0.5  # a word explains 0.75 of the variance
    assert "linear probe R²" in Path("model/card.md").read_text(encoding="utf-8")
    rows[:240].to_csv("rows.csv", index=False)
    card = fairpipe(f"{FIT} --group age --continuous --bins age=45 --encoder", encoder).json
    assert list(card["by_group"]) == ["under 45", "45 and over"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--group group --method perturb_word --encoder hashing", "no weights to train"),
        ("--group group --method perturb_word --features age", "texts and no features"),
        ("--group age --continuous --method auto", "auto cannot do"),
        ("--group age --continuous --method perturb_entropy", "perturb_entropy cannot do"),
        ("--group age --group group --continuous", "one --group column"),
        ("--group group --continuous", "number"),
        ("--group group --device abacus", "no device is named 'abacus'"),
        ("--group group --device cuda:99", "no GPU 'cuda:99'"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_cause(fairpipe, rows, options, cause):
    fairpipe(f"{FIT} {options}").refused(cause)


def test_too_few_rows_for_the_probe_are_refused_before_training(fairpipe, rows):
    rows[:60].to_csv("rows.csv", index=False)
    fairpipe(f"{FIT} --group age --continuous").refused("for its probe")


def test_a_gpu_that_the_model_cannot_use_is_not_claimed(fairpipe, rows, monkeypatch):
    monkeypatch.setattr("fairpipe.fitting.serving.device_name", lambda name: name)
    kept = Path(__file__).parent / "format_2"
    done = fairpipe("predict", kept / "auto", kept / "rows.csv", "--out=out.csv", "--device=mps")
    assert done.status == 0 and "No part of this model runs on mps" in done.err
