"""`make check` can fail."""

import pandas as pd
import pytest

from checks.__main__ import compare, main
from checks.retraining import find_check, has_moved
from fairpipe.errors import FairpipeError
from fairpipe.methods import method_named
from tests.experiment.small import ROOT, pipeline_in, small_params


def test_the_check_passes_on_its_records_and_fails_when_a_loss_is_broken(tmp_path, monkeypatch):
    params = small_params(["tweets", "stereo_80", "ldam_reg"])
    (pipeline := pipeline_in(tmp_path, params)).train("repeat", [0])
    checks = [find_check(pipeline, "tweets.stereo_80", "ldam_reg", {"rho": 30})]
    assert compare(pipeline, checks) == 0
    monkeypatch.setattr(method_named("ldam_reg"), "loss", method_named("ldam").loss)
    assert compare(pipeline, checks) == 1

    params["profiles"]["demo"]["training"]["epochs"] = 1
    with pytest.raises(FairpipeError, match="made with other params"):
        compare(pipeline_in(tmp_path, params), checks)


def test_a_score_that_is_not_a_number_fails():
    change = pd.DataFrame([{"accuracy": 0, "macro_f1": -0.004, "gap_rms": float("nan")}])
    assert has_moved(change).loc[0].tolist() == [False, False, True]


def test_the_checks_can_be_narrowed_to_datasets_that_have_some(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr("checks.__main__.compare", lambda _, checks: checks)
    checks = main(["demo", "--datasets", "professions", "surgeon_nurse"])
    assert {check.search.dataset for check in checks} == {"professions", "surgeon_nurse"}
    with pytest.raises(FairpipeError, match="'twets' is not one of"):
        main(["demo", "--datasets", "twets"])


@pytest.mark.slow
def test_every_check_fails_when_its_methods_own_term_is_switched_off(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    assert main(["demo", "--terms-off"]) == 0, capsys.readouterr().out
