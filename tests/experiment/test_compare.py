import numpy as np
import pandas as pd
import pytest

from fairpipe.cli import main
from fairpipe.data.settings import block_numbers
from fairpipe.experiment import compare
from fairpipe.methods import method_named
from fairpipe.records import RecordFolder
from tests.experiment.small import pipeline_in, small_params

ROWS = 1200


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """The first vector column tells the label, and the second the group, which is tied to it."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=ROWS)
    groups = np.where(random.random(ROWS) < 0.85, labels, 1 - labels)
    vectors = random.normal(size=(ROWS, 4))
    vectors[:, :2] += np.column_stack([1.5 * labels, 4 * groups])
    frame = pd.DataFrame({"y": labels, "g": np.array(["a", "b"])[groups], "x": vectors[:, 0]})
    frame["person"] = np.arange(ROWS) // 6
    frame.loc[[3, 500], "y"] = None  # skipped rows must not shift the vectors
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    frame.to_csv("rows.csv", index=False)
    np.save("rows.npy", vectors)


def run(flags):
    main(f"compare rows.csv --label y --group g --out out {flags}".split())


def test_methods_are_compared_on_given_vectors(tmp_path, capsys):
    run("--vectors rows.npy --method balanced,logit_adjust --repeats 2")
    results = pd.read_csv("out/results.csv", index_col="method")
    assert set(results.index) == {"vanilla", "balanced", "logit_adjust"}
    assert (results.repeats == 2).all()
    assert results.accuracy["vanilla"] > 0.8
    assert results.gap_rms_high["balanced"] < results.gap_rms["vanilla"]
    assert "<table" in (tmp_path / "out/index.html").read_text("utf-8")
    assert "balanced" in capsys.readouterr().out.lower()

    run("--features x --method vanilla --repeats 1 --seed 7")
    assert [path.name for path in (tmp_path / "out/records").iterdir()] == ["repeat-7.parquet"]


def test_own_takes_the_same_keys_and_trains_with_the_same_defaults(tmp_path):
    run("--vectors rows.npy --unit person --method vanilla --repeats 1")
    corpus = {"file": "rows.csv", "label": "y", "group": "g", "vectors": "rows.npy"}
    corpus |= {"unit": "person", "dev_share": 0.2, "seed": 0}
    params = small_params(["mine", "vanilla"]) | {"own": {"mine": {"corpus": corpus}}}
    (pipeline := pipeline_in(tmp_path, params)).train("repeat", [0])
    compared, own = RecordFolder(tmp_path / "out/records").read(), pipeline.records.read()
    assert np.array_equal(compared.test[0], own.test[0])

    rows = pipeline.corpora["mine"].rows
    for cross_validated in (False, True):
        blocks = pd.Series(block_numbers(rows, 20, cross_validated))
        assert (blocks.groupby(rows.units).nunique() == 1).all()


@pytest.mark.parametrize(
    ("vectors", "flags", "message"),
    [
        (None, "--method ldam_rag", "Did you mean 'ldam_reg'"),
        (None, "--method perturb_word", "trains the encoder"),
        (None, "--repeats 0", "--repeats"),
        (None, "--encoder hashing", "--encoder"),
        (np.ones((ROWS - 1, 4)), "", "1,199"),
        (np.ones(ROWS), "", "shape (rows, width)"),
        (np.full((ROWS, 4), 1e300), "", "NaN or infinity"),
        (np.full((ROWS, 4), None), "", "not a .npy file of numbers"),
    ],
)
def test_bad_input_is_refused_before_any_training(vectors, flags, message, monkeypatch, capsys):
    monkeypatch.delattr(compare, "run_repeat")
    if vectors is not None:
        np.save("rows.npy", vectors)
    with pytest.raises(SystemExit, match="2"):
        run(f"--vectors rows.npy {flags}")
    assert message in capsys.readouterr().err


def test_a_method_without_a_default_grid_is_told_so(monkeypatch, capsys):
    monkeypatch.setattr(method_named("logit_adjust"), "default_grid", {})
    run("--features x --method logit_adjust --repeats 1")
    assert "logit_adjust has no `default_grid`" in capsys.readouterr().err
