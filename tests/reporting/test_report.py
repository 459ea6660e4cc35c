"""The files of a report and of a comparison, from records whose truth is known."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fairpipe.reporting.comparison import write_comparison
from fairpipe.reporting.effects import effects_figure, effects_table
from fairpipe.reporting.labels import STEREO
from fairpipe.reporting.ranking import Ranking
from fairpipe.reporting.report import write_report, write_selected_methods
from fairpipe.reporting.results import group_by_setting
from fairpipe.reporting.score_files import grid_search_scores, write_scores
from tests.reporting.synthetic import as_printed, counts, frame, runs


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def section(page, title):
    return page.partition(f"# {title}\n")[2].partition("\n#")[0]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    token_level = {"dataset": "tweets_text", "finetuned": True}
    others = frame(
        *(runs(at, "finetuned_frozen", 0.6, 0.2, **token_level) for at in STEREO),
        runs("professions-static", "perturb_word", 0.66, 0.1, dataset="birnn", finetuned=True),
        runs("stereo-0.8", "ldam_reg", 0.8, 0.1, config={"rho": 1}),
        runs("stereo-0.8", "configured", 0.7, 0.1),
    )
    write_report(pd.concat([as_printed(), others]), folder)
    return folder


def test_effects_are_differences_from_the_tables_baseline(report):
    effects = pd.read_csv(report / "effects.csv")
    assert ",".join(effects) == "table,setting,method,metric,published,ours,low,high"
    assert len(effects) == 142
    cell = effects.query(
        "setting == 'stereo-0.8' and method == 'ldam_reg' and metric == 'fairness'"
    )
    assert cell.published.item() == 0.32
    scores = effects[effects.metric != "rim"]
    assert (scores.ours - scores.published).abs().max() < 0.025
    assert scores.published.between(scores.low, scores.high).mean() > 0.9


def test_the_count_of_signs_tells_an_estimate_from_an_effect_that_is_shown():
    effects = effects_table(group_by_setting(as_printed()))
    gaps = effects.query("table == 'subramanian2021.table1' and metric == 'fairness'")
    gaps = gaps.iloc[:4].assign(published=[0.1, 0.2, 0.3, 0.01], ours=[0.1, 0.02, -0.1, 0.01])
    caption = effects_figure(gaps.assign(low=gaps.ours - 0.05, high=gaps.ours + 0.05)).caption
    assert caption.startswith("In 3 places")
    assert "the same sign in 2, and in 1 of those its interval excludes zero" in caption


def test_every_claim_that_was_run_has_an_estimate(report):
    claims = pd.read_csv(report / "claims.csv")
    assert list(claims)[:7] == ["id", "verdict", "claim", "effect", "low", "high", "exceptions"]
    assert len(claims) == 44
    assert claims.effect.between(claims.low, claims.high).equals(claims.verdict != "not run")


def test_the_page_opens_with_conclusions_in_words(report):
    page = (report / "README.md").read_text()
    opening = page.partition("## Every printed effect")[0]
    assert "Stand-in data" in opening
    assert not re.search(r"\b[SW]\d\d\b", opening)
    [summary, row] = [line for line in opening.splitlines() if "It costs almost no acc" in line]
    assert summary.startswith("- **Carries over:** It costs almost no accuracy.")
    assert re.search(r"Carries over.*−0\.010 .*−0\.01\d\s<sub>\\\[−0\.0\d\d,\s−0\.0\d\d", row)
    assert "configured" not in page


def test_every_conclusion_has_both_effects_or_the_runs_it_lacks(report):
    opening = section((report / "README.md").read_text(), "What held")
    lines = [line for line in opening.splitlines() if line.startswith("- ")]
    assert len(lines) == 8
    assert all(re.search(r"Ours: .*Published: |There are no runs", line) for line in lines)
    [cost] = [line for line in lines if "cost almost no macro-F1" in line]
    assert cost.startswith("- **Undecided:**")
    assert re.search(r"Ours: −0\.02\d \\\[−0\.0\d\d, −0\.0\d\d\\\]\. Published: −0\.027", cost)


def test_the_page_links_only_to_files_of_its_folder(report):
    links = set(re.findall(r"\]\((.*?)\)", (report / "README.md").read_text()))
    assert "figures/effects.png" in links
    assert all((report / link).exists() for link in links - {"results.csv"})
    assert not re.search(r'src="(?!data:)', (report / "index.html").read_text())


def test_wangs_tables_have_the_frozen_baseline_and_the_birnn(report):
    page = (report / "README.md").read_text()
    assert "finetuned_frozen" in section(page, "Wang et al., Table 1")
    assert "stands beside our fine-tuned model" in section(page, "Wang et al., Table 1")
    assert re.search(r"perturb_word, BiRNN.*0\.66.*0\.801", section(page, "Wang et al., Table 2"))


def test_a_table_says_where_its_rule_of_choice_gives_other_numbers(report):
    table = section((report / "README.md").read_text(), "Subramanian et al., Table 1")
    assert "results.csv and the ranking choose by dev DTO, so their numbers differ" in table


def test_latex_is_escaped_and_says_what_the_data_is(report):
    latex = (report / "tables/subramanian_table1.tex").read_text()
    assert r"LDAM\_reg" in latex
    assert r"\textbf{0.9" in latex
    assert "Stand-in data" in latex


@pytest.mark.parametrize(
    "records",
    [
        runs("stereo-0.8", "ldam_reg", 0.7, 0.1, repeats=1),
        runs("stereo-0.6", "perturb_word", 0.7, 0.1, dataset="tweets_text", finetuned=True),
        runs("mine", "vanilla", 0.5, 0, dataset="mine", origin="own", status="collapsed"),
    ],
)
def test_a_report_shows_what_there_is(records, tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/stale.png").write_bytes(b"")
    write_all_scores(frame(records), tmp_path)
    write_report(frame(records), tmp_path)
    assert set(pd.read_csv(tmp_path / "claims.csv").verdict) == {"not run"}
    assert len(pd.read_csv(tmp_path / "results.csv")) == 1
    assert records[0]["method"] in (tmp_path / "results.csv").read_text()
    assert not (tmp_path / "figures/stale.png").exists()


def test_equal_records_give_equal_bytes_in_any_order(tmp_path):
    records = frame(*(runs("stereo-0.8", name, 0.7, 0.1) for name in ("vanilla", "inlp", "adv")))
    for name, rows in ("a", records), ("b", records[::-1]):
        write_all_scores(rows, tmp_path / name / "sample")
        write_report(rows, tmp_path / name / "sample")
        write_selected_methods(rows, tmp_path / name / "sample", ["inlp"])
    assert files(tmp_path / "a") == files(tmp_path / "b")
    assert (tmp_path / "a/sample/compare/figures/compare.pdf").exists()
    write_selected_methods(records, tmp_path / "a/sample", [])
    assert not (tmp_path / "a/sample/compare").exists()


def test_reports_import_no_torch_and_scores_no_matplotlib():
    program = (
        "import sys, fairpipe.reporting.score_files\n"
        "assert 'matplotlib' not in sys.modules\n"
        "import fairpipe.reporting.report, fairpipe.reporting.comparison\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def write_all_scores(records, folder):
    write_scores(records, folder, grid_search_scores(records))


def scores_of(tmp_path, *lists):
    write_all_scores(frame(*lists), tmp_path)
    return pd.read_csv(tmp_path / "results.csv").set_index("method")


def test_flags_come_from_the_records_and_intervals_from_the_counts(tmp_path):
    named = runs("s", "postprocess", 0.7, 0.1, infers_group=True)
    renamed = [run | {"method": "configured"} for run in named]
    results = scores_of(tmp_path, named, renamed, runs("s", "auto", 0.7, 0.1))
    assert results.loc["configured"].equals(results.loc["postprocess"])
    assert results["flags"].fillna("").to_dict() == {
        "auto": "",
        "configured": "infers_group",
        "postprocess": "infers_group",
    }


def test_the_pool_is_weighted_to_the_drawn_rows(tmp_path):
    drawn = counts(0.6, 0.1) * [[[9], [1]], [[1], [9]]]
    [row] = scores_of(tmp_path, runs("s", "m", 0.7, 0.2, drawn=drawn)).itertuples()
    assert row.accuracy == pytest.approx(0.9 * 0.8 + 0.1 * 0.6, abs=0.005)
    assert row.pool_accuracy == pytest.approx(0.7, abs=0.005)
    assert (row.drawn_gap_rms, row.test_rows) == (0.1, 80_000)


@pytest.mark.parametrize("repeats", [1, 3])
def test_folds_are_pooled_within_each_repeat(repeats, tmp_path):
    folds = []
    for fold, score in enumerate([0.6, 0.8]):
        test = counts(score, 0.1, 100, blocks=20)
        test[1 - fold :: 2] = 0
        folds += runs("s", "m", 0.7, 0.1, repeats=repeats, fold=fold, test=test)
    [row] = scores_of(tmp_path, folds).itertuples()
    assert (row.accuracy, row.test_rows, row.repeats, row.seeds) == (
        0.7,
        8000,
        repeats,
        2 * repeats,
    )
    assert pd.isna(row.flags)


def test_dvcs_metrics_flag_a_configured_model_that_collapsed(tmp_path):
    failed = runs(
        "stereo-0.8", "configured", 0.5, 0, status="collapsed", details={"history": [0.5]}
    )
    write_all_scores(frame(failed, runs("stereo-0.8", "vanilla", 0.7, 0.3)), tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["configured"]["stereo-0.8"]["flags"] == "collapsed"
    assert metrics["headline"]["vanilla"]["gap_rms"] == pytest.approx(0.3, abs=0.01)
    assert len(pd.read_csv(tmp_path / "learning_curves.csv")) == 4


def test_each_corpus_counts_once_and_losses_are_named():
    trees = {"details": {"base_models": ["trees"]}, "family": "ours"}
    records = frame(
        *(
            runs(at, "auto", 0.7, 0.05, family="ours") + runs(at, "dro", 0.68, 0.05)
            for at in STEREO
        ),
        runs("adult", "auto", 0.75, 0.05, dataset="adult", corpus="adult", **trees),
        runs("adult", "dro", 0.8, 0.05, dataset="adult", corpus="adult"),
    )
    ranking = Ranking(group_by_setting(records))
    assert list(ranking.dto.index) == ["dro", "auto"]
    findings = ranking.findings()
    assert "lead 0 of 1 method, but not dro" in findings["Overall."]
    assert "Of the 5 settings, 4 are one corpus, tweets" in findings["Overall."]
    assert "lower DTO: adult (dro)" in findings["Where it loses."]
    assert "better: adult (1 rival; dro by 0.04" in findings["Where it loses."]
    assert "trees on adult" in findings["What it has that its rivals lack."]
    one_repeat = Ranking(group_by_setting(records[records.repeat == records.repeat.min()]))
    assert list(one_repeat.findings()) == ["Too few repeats."]


def test_the_smallest_lead_may_be_over_a_rival_that_skipped_a_corpus():
    scores = {"auto": 0.75, "auto_ngrams": 0.8, "everywhere": 0.6, "close": 0.74}
    adult = {"dataset": "adult", "corpus": "adult"}
    records = frame(
        *(runs("stereo-0.8", name, score, 0.05) for name, score in scores.items()),
        *(runs("adult", name, scores[name], 0.05, **adult) for name in ("auto", "everywhere")),
    )
    overall = Ranking(group_by_setting(records)).findings()["Overall."]
    assert re.search(r"lead 2 of 2 methods.*smallest lead in DTO is \+0\.0.*, over close", overall)


def test_a_page_of_some_repeats_says_how_many_each_part_has_and_what_is_missing(tmp_path):
    records = as_printed().query("dataset.str.startswith('professions') or repeat < 2")
    write_report(records[records.dataset != "tweets_text"], tmp_path)
    page = (tmp_path / "README.md").read_text()
    assert "- **Not run:** It costs almost no accuracy." in page
    assert "There are no token-level runs at stereotyping 0.5." in page
    assert re.search(r"Their three losses.*\| 2 +\|\n", page)
    assert re.search(r"On biographies it has.*\| 4 +\|\n", page)
    assert "Repeats: 2." in section(page, "Subramanian et al., Table 1")
    assert "Repeats: 2 to 4." in section(page, "All methods on all corpora")


def test_a_comparison_is_paired_with_the_plain_model_and_names_a_narrow_grid(tmp_path):
    own = {"dataset": "own", "origin": "own", "group_names": ["<b>a</b>", "![x](y)"]}
    grid = [
        runs("=file", "mine", 0.7, gap, config={"weight": weight, "fixed": 1}, **own)
        for weight, gap in ((1, 0.2), (2, 0.1))
    ]
    text = write_comparison(frame(runs("=file", "vanilla", 0.7, 0.3, **own), *grid), tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {"index.html", "results.csv"}
    assert "dev chose weight = 2 and was still gaining there. Try larger values." in text
    assert re.search(r"<strong>−0\.(20|19)\d", page.partition("Changes from the plain model")[2])
    assert "weight = 2 (4×)" in page
    assert "&lt;b&gt;a&lt;/b&gt;, ![x](y)" in page
    assert "'=file" in (tmp_path / "results.csv").read_text()


def test_where_no_class_has_two_groups_the_gap_is_undefined_and_never_zero(tmp_path):
    one_group = np.eye(2)[:, :, None]
    cells = {"test": counts(0.7, 0, blocks=20) * one_group, "dataset": "own", "origin": "own"}
    records = frame(*(runs("s", name, 0.7, 0, **cells) for name in ("vanilla", "auto")))
    assert "no gap can be measured" in write_comparison(records, tmp_path)
    write_report(records, tmp_path)
    write_selected_methods(records, tmp_path, ["auto"])
    results = pd.read_csv(tmp_path / "results.csv")
    assert results.gap_rms.isna().all()
    assert set(results["flags"]) == {"empty_cells"}
