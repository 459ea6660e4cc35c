from pathlib import Path

import pandas as pd
import pytest

from fairpipe.errors import FairpipeError
from fairpipe.experiment.row_scores import write_row_scores

OLD = Path(__file__).with_name("old_runs")


@pytest.mark.parametrize("version", [1, 2])
def test_run_files_of_earlier_releases_give_the_rows_that_they_gave(version, tmp_path):
    assert write_row_scores(OLD / f"format_{version}.npz", tmp_path / "rows.parquet") == 2
    expected = pd.read_parquet(OLD / f"format_{version}.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "rows.parquet"), expected)


def test_bad_input_is_refused_by_its_cause(tmp_path):
    out, path = tmp_path / "rows.parquet", OLD / "format_2.npz"
    (text := tmp_path / "notes.npz").write_text("no archive")
    for arguments, cause in (
        ((path, out, ["typo"]), "no runs of typo. It has ldam_iw"),
        ((path, text), r"ends in \.parquet"),
        ((text, out), "cannot read runs"),
        ((tmp_path / "absent.npz", out), "cannot read runs"),
    ):
        with pytest.raises(FairpipeError, match=cause):
            write_row_scores(*arguments)
    assert not out.exists()
