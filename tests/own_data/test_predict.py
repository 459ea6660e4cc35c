import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from fairpipe import load
from fairpipe.fitting.predict import predict_file
from fairpipe.tables import ReadOptions
from fairpipe.tables.columns import Column
from fairpipe.tables.writing import write_table
from tests.own_data.generated import biased_rows, frame_of

FORMAT_1 = Path(__file__).with_name("format_1")


def as_typed(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def saved_models(fairpipe):
    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("model", ["text", "features"])
def test_a_model_of_the_first_format_predicts_as_it_did(fairpipe, saved_models, model):
    """The fixture is never made again: if this fails, users' saved models have broken."""
    assert fairpipe(f"predict {model} rows.csv --out p.csv").status == 0
    expected = pd.read_csv(f"{model}_predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv("p.csv")[expected.columns], expected, atol=1e-5)


@pytest.mark.parametrize(
    "kept", ["2/auto", "2/head", "2/repair", "2/finetuned", "3/auto", "3/head", "3/repair"]
)
def test_a_model_of_a_later_format_predicts_as_it_did(fairpipe, kept):
    version, model = kept.split("/")
    shutil.copytree(FORMAT_1.with_name(f"format_{version}"), ".", dirs_exist_ok=True)
    expected = pd.read_csv(f"{model}_predictions.csv")
    if model == "finetuned":
        expected[["text"]].to_csv("rows.csv", index=False)
    assert fairpipe(f"predict {model} rows.csv --out p.csv").status == 0
    pd.testing.assert_frame_equal(pd.read_csv("p.csv")[expected.columns], expected, atol=1e-5)


@pytest.mark.parametrize("model", ["text", "features"])
def test_python_opens_the_first_format_too(saved_models, model):
    rows, expected = pd.read_csv("rows.csv"), pd.read_csv(f"{model}_predictions.csv").dropna()
    chances = load(model).predict_proba(rows.loc[expected.index])
    np.testing.assert_allclose(chances, expected.filter(like="probability"), atol=1e-5)


def test_the_first_format_still_refuses_a_gap(fairpipe, saved_models):
    pd.read_csv("rows.csv").assign(x1=np.nan).to_csv("a.csv", index=False)
    fairpipe("predict features a.csv --out p.csv").refused("row 2, column 'x1'", "is empty")


def test_every_row_and_column_is_kept_as_typed(fairpipe, saved_models):
    rows = pd.DataFrame(
        {
            "id": ["007", "1.50", "NA", "1e5"] * 1500,
            "bio": ["nursework", 'he said "x",\r\nsurgeonwork', "", "=1+1"] * 1500,
            "note": list(map(str, range(6000))),
        }
    )
    rows.to_csv("a.csv", index=False, sep=";", encoding="utf-16")
    assert "1,500 row(s) have no text" in fairpipe("predict text a.csv --out p.csv").err
    written = as_typed("p.csv")
    pd.testing.assert_frame_equal(written.iloc[:, :3], rows)
    assert list(written)[3:] == ["prediction", "probability_nurse", "probability_surgeon"]
    assert written.prediction[:3].tolist() == ["nurse", "surgeon", ""]
    assert len(written.drop(columns="note").drop_duplicates()) == 4  # whatever the batch


def test_typed_labels_and_columns_keep_their_types(fairpipe, quick_training):
    features, labels, groups = biased_rows(300)
    frame = pd.DataFrame(
        {"e": list(features), "y": 2 * labels, "g": groups > 0, "day": pd.Timestamp("2024-05-01")}
    )
    frame.to_parquet("a.parquet")
    fairpipe("fit a.parquet --label y --group g --features e --out model")
    for suffix in ("parquet", "jsonl", "xlsx"):
        assert fairpipe(f"predict model a.parquet --out p.{suffix}").status == 0
    written = pq.read_table("p.parquet")
    assert written.select(range(4)).equals(pq.read_table("a.parquet"))
    predictions = written["prediction"].to_pylist()
    assert set(predictions) == {0, 2}
    np.testing.assert_allclose(np.add(written["probability_0"], written["probability_2"]), 1)
    lines = Path("p.jsonl").read_text().splitlines()
    assert [json.loads(line)["prediction"] for line in lines] == predictions
    assert pd.read_excel("p.xlsx", engine="openpyxl").prediction.tolist() == predictions

    pd.DataFrame({"e": list(features[:, :3])}).to_parquet("narrow.parquet")
    fairpipe("predict model narrow.parquet --out n.csv").refused("holds 3", "fitted on 6")


def test_nothing_of_the_users_is_overwritten(fairpipe, saved_models):
    fairpipe("predict text rows.csv --out rows.csv").refused("is the input file")
    fairpipe("predict text rows.csv --out p.csv")
    fairpipe("predict text p.csv --out q.csv").refused("already has", "--prefix")
    fairpipe("predict text p.csv --out q.csv --prefix new_")
    assert as_typed("q.csv").new_prediction.equals(as_typed("q.csv").prediction)


def test_a_bad_row_late_in_the_file_leaves_the_old_output(fairpipe, saved_models):
    frame = frame_of(*biased_rows(3000))
    frame.loc[2999, "x0"] = np.inf
    frame.to_csv("a.csv", index=False)
    Path("p.csv").write_text("old")
    fairpipe("predict features a.csv --out p.csv").refused("row 3,001, column 'x0'")
    assert Path("p.csv").read_text() == "old"


@pytest.mark.slow
def test_a_local_encoder_counts_truncated_texts_and_must_not_change(fairpipe, quick_training):
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad"]
    BertTokenizer(vocab={word: code for code, word in enumerate(words)}).save_pretrained("bert")
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
    config = BertConfig(
        vocab_size=len(words), num_hidden_layers=1, max_position_embeddings=8, **sizes
    )
    BertModel(config).save_pretrained("bert")
    rows = np.arange(60)
    texts = [f"{words[5 + row % 2]} {row}" for row in rows[1:]]
    frame = pd.DataFrame({"t": ["good " * 20, *texts], "y": rows % 2, "g": rows // 30})
    frame.to_csv("a.csv", index=False)

    fitted = fairpipe("fit a.csv --label y --group g --text t --encoder bert --out model")
    assert "Encoding the texts with bert" in fitted.err
    assert "max_tokens 8" in Path("model/card.md").read_text(encoding="utf-8")
    for run in (fitted, fairpipe("predict model a.csv --out p.csv")):
        assert run.status == 0
        assert "1 text(s) are longer than the encoder reads" in run.err
    BertModel(config).save_pretrained("bert")
    fairpipe("predict model a.csv --out p.csv").refused("has changed since")


def test_an_empty_text_in_a_one_column_file_keeps_its_row(fairpipe, saved_models):
    Path("a.csv").write_text('bio\nnursework\n\n""\nsurgeonwork\n')
    assert fairpipe("predict text a.csv --out p.csv").status == 0
    assert as_typed("p.csv").prediction.tolist() == ["nurse", "", "", "surgeon"]


def test_formulas_are_kept_with_a_note_or_escaped(saved_models, capsys):
    Path("a.csv").write_text("bio,note\nnursework,=1+1\nNULL,-3\n")
    predict_file(Path("text"), Path("a.csv"), Path("p.csv"))
    assert "1 cell(s) of p.csv would run as formulas" in capsys.readouterr().err
    assert as_typed("p.csv").note.tolist() == ["=1+1", "-3"]
    options = ReadOptions(missing=("NULL",))
    predict_file(Path("text"), Path("a.csv"), Path("p.csv"), options=options, escape_formulas=True)
    written = as_typed("p.csv")[["bio", "note", "prediction"]].to_numpy().tolist()
    assert written == [["nursework", "'=1+1", "nurse"], ["NULL", "-3", ""]]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl"])
def test_a_text_never_becomes_a_formula(saved_models, suffix):
    given = Path(f"a.{suffix}")
    write_table(given, ["bio", "note"], [[Column(["nursework"]), Column(["=1+1"])]])
    predict_file(Path("text"), given, Path("p.csv"))
    assert as_typed("p.csv").note.tolist() == ["'=1+1"]
