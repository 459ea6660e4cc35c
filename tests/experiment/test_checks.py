"""`make check` can fail."""

import sys

import pytest

from checks.__main__ import compare, main
from checks.retraining import Check, Retraining, distance
from fairpipe.errors import FairpipeError
from fairpipe.methods import method_named
from tests.experiment.small import ROOT, pipeline_in, small_params


def test_the_check_passes_on_its_records_and_fails_when_a_loss_is_broken(tmp_path, monkeypatch):
    params = small_params(["tweets", "stereo_80", "ldam_reg"])
    (pipeline := pipeline_in(tmp_path, params)).train("repeat", [0])
    checks = [Check("tweets", "stereo_80", "ldam_reg", (("rho", 30),))]
    retraining = Retraining(pipeline.params, tmp_path, checks)
    assert compare(retraining) == 0
    monkeypatch.setattr(method_named("ldam_reg"), "loss", method_named("ldam").loss)
    assert compare(retraining) == 1

    params["profiles"]["demo"]["training"]["epochs"] = 1
    with pytest.raises(FairpipeError, match="made with other params"):
        Retraining(pipeline_in(tmp_path, params).params, tmp_path, checks)


def test_a_score_that_is_not_a_number_fails():
    recorded = {"accuracy": 0.7, "macro_f1": 0.7, "gap_rms": 0.2}
    assert distance(recorded | {"gap_rms": float("nan")}, recorded) > 1


@pytest.mark.slow
def test_every_check_fails_when_its_methods_own_term_is_switched_off(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "argv", ["checks", "demo", "--terms-off"])
    assert main() == 0, capsys.readouterr().out
