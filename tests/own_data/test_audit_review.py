"""What a review asks of an audit: a judged gap, a gate, scores, ratios and several models."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairpipe import audit
from fairpipe.auditing.page import opening
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import CRITERIA

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TABLE = "audit a.csv --label y --group g"
AUDIT = f"{TABLE} --prediction p"
UNFAIR = {
    (1, "a"): (1000, 800),
    (0, "a"): (1000, 600),
    (1, "b"): (1000, 600),
    (0, "b"): (1000, 800),
}
FAIR = dict.fromkeys(UNFAIR, (2000, 1600))
TINY = {(y, f"t{i}"): (1, i % 2) for y in (0, 1) for i in range(6)}


def rows_of(cells):
    """Exact recalls, from {(label, group): (rows, hits)}."""
    rows = [
        (y, y if row < hits else 1 - y, g)
        for (y, g), (size, hits) in cells.items()
        for row in range(size)
    ]
    return pd.DataFrame(rows, columns=["y", "p", "g"])


def save(table):
    table.to_csv("a.csv", index=False)


def audited(table, **options):
    return audit(table.y, table.p, sensitive_features=table.g, **options)


def words(run):
    return " ".join(run.out.split())


def test_tiny_groups_are_named_and_do_not_decide_the_headline(fairpipe):
    save(rows_of(UNFAIR | TINY))
    found = fairpipe(f"{AUDIT} --json").json
    gap = found["gap"]
    assert (gap["value"], gap["beyond_chance"], found["gap_rms"]) == (pytest.approx(0.2), True, 1)
    assert {cell["group"] for cell in gap["left_out"]} == {f"t{i}" for i in range(6)}
    assert all(cell["high"] - cell["low"] > 0.9 for cell in gap["left_out"])
    text = words(fairpipe(AUDIT))
    assert "gets 60.0% right in group 'b', against 80.0% in group 'a': 20.0 points" in text
    assert "more than chance" in text and "could be chance" not in text
    assert fairpipe(f"{AUDIT} --json --min-rows 1").json["gap"]["value"] == 1


@pytest.mark.parametrize(
    ("cells", "verdict"),
    [
        (FAIR, "met"),
        (UNFAIR, "not met"),
        (UNFAIR | TINY, "not met"),
        (FAIR | TINY, "too few rows to tell"),
        (FAIR | {(0, "c"): (2000, 1600)}, "too few rows to tell"),
        (FAIR | {(1, "b"): (0, 0)}, "too few rows to tell"),
        (FAIR | {(1, "b"): (0, 0), (1, "a"): (0, 0), (1, None): (99, 80)}, "too few rows to tell"),
        (dict.fromkeys(FAIR, (40, 32)), "too few rows to tell"),
        (FAIR | {(1, "a"): (2000, 0), (1, "b"): (2000, 0)}, "not met"),
    ],
)
def test_the_gate_opens_only_on_evidence_from_every_cell(fairpipe, cells, verdict):
    save(rows_of(cells))
    run = fairpipe(f"{AUDIT} --max-gap 0.1 --json")
    assert (run.json["verdict"], run.status) == (verdict, 0 if verdict == "met" else 3)


def test_a_cell_from_one_unit_is_not_evidence(fairpipe):
    table = rows_of(FAIR)
    save(table.assign(who=table.index.where((table.y == 0) | (table.g == "a"), -5)))
    found = fairpipe(f"{AUDIT} --max-gap 0.1 --unit who --json").json
    assert found["verdict"] == "too few rows to tell"
    assert [(cell["rows"], cell["units"]) for cell in found["gap"]["left_out"]] == [(2000, 1)]


def test_copies_of_a_unit_narrow_no_interval():
    table = rows_of(dict.fromkeys(FAIR, (60, 45))).assign(s=np.linspace(0, 1, 240) ** 2)
    copied = table.loc[table.index.repeat(20)]
    once, many = (audited(one, units=one.index, y_score=one.s) for one in (table, copied))
    for name, interval in once.intervals.items():
        assert vars(many.intervals[name]) == pytest.approx(vars(interval), abs=0.005), name


def test_a_small_but_certain_gap_is_called_small():
    text = audited(rows_of({k: (40_000, 32_000 + 800 * (k[1] == "a")) for k in FAIR}))._repr_html_()
    assert "about alike" in text and "more than chance" not in text


def test_equal_groups_are_not_compared_with_themselves():
    worst = audited(rows_of(FAIR)).gap.worst
    assert (worst["lowest_group"], worst["highest_group"], worst["value"]) == ("a", "b", 0)


def test_the_opening_names_the_sure_difference_before_a_small_groups_wider_one():
    table = rows_of(FAIR | {(1, "b"): (2000, 1400), (1, "c"): (30, 26), (0, "c"): (30, 24)})
    first = " ".join(opening(audited(table)).split("\n\n")[0].split())
    assert first.index("70.0% right in group 'b', against 80.0%") < first.index(
        "86.7% in group 'c'"
    )
    assert first.endswith("which could be chance.") and first.count("chance") == 1


def test_ratios_and_the_four_fifths_rule(fairpipe):
    save(rows_of(UNFAIR | {(1, "c"): (20, 20)}))
    found = fairpipe(f"{AUDIT} --json").json
    assert (found["positive"], found["reference"]) == ("1", "a")
    assert found["by_group"]["b"]["selection_ratio"] == pytest.approx(0.4 / 0.6)
    rule = [group["four_fifths"] for group in found["by_group"].values()]
    assert rule == ["met", "not met", "too few rows to tell"]
    against_b = fairpipe(f"{AUDIT} --reference B --json").json
    assert against_b["by_group"]["a"]["selection_ratio"] == pytest.approx(1.5)
    assert "rule is not met for 'b'" in words(fairpipe(f"{AUDIT} --reference a"))
    fairpipe(f"{AUDIT} --reference z").refused("'z'", "'a', 'b', 'c'")


def test_the_positive_class_is_never_guessed_from_arbitrary_names(fairpipe):
    table = rows_of(UNFAIR | {(0, "a"): (1000, 500)})
    save(table.replace({"y": {0: "stay", 1: "leave"}, "p": {0: "stay", 1: "leave"}}))
    line = f"{AUDIT} --json --criterion equal_opportunity"
    fairpipe(line).refused("--positive", "'leave', 'stay'")
    fairpipe(f"{line} --positive gone").refused("'gone'")
    gaps = [fairpipe(f"{line} --positive {one}").json["gap"]["value"] for one in ("leave", "stay")]
    assert gaps == pytest.approx([0.2, 0.3])
    fairpipe(f"{AUDIT} --criterion parity").refused(*CRITERIA)


def test_whole_scores_are_refused_as_classes_and_read_as_scores(fairpipe):
    save(rows_of(FAIR).assign(p=lambda table: table.index % 7 + 1 + 3 * table.y))
    fairpipe(AUDIT).refused("--score")
    fairpipe(f"{TABLE} --score p").refused("from 1 to 10", "--threshold")
    found = fairpipe(f"{TABLE} --score p --threshold 6 --json").json
    table = pd.read_csv("a.csv")
    assert found["accuracy"] == pytest.approx(((table.p >= 6) == table.y).mean())
    assert found["auc"] == pytest.approx(41 / 49, abs=0.002)
    assert found["calibration_error"] is found["by_group"]["a"]["calibration_error"] is None
    fairpipe(f"{AUDIT} --threshold 6").refused("threshold")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_score_on_the_threshold_is_positive(dtype):
    scores = np.array([0.7, 0.69, 0.7, np.nan], dtype)
    found = audit([1, 0, 1, 0], y_score=scores, threshold=0.7, sensitive_features=list("aabb"))
    assert (found.rows, found.accuracy, found.auc) == (3, 1, 1)


def test_calibration_is_by_group_and_a_score_is_for_one_class():
    labels = np.tile(["cat", "dog", "eel", "eel", "eel"], 400)
    groups = np.repeat(["a", "b"], 1000)
    scores = np.where(groups == "a", 0.2, 0.45)
    found = audit(labels, y_score=scores, positive="dog", sensitive_features=groups)
    assert found.classes == ["not dog", "dog"]
    assert found.by_group.calibration_error.tolist() == pytest.approx([0, 0.25])
    assert found.by_group.calibration_error_low.tolist() == pytest.approx([0, 0.225], abs=0.002)
    assert (found.calibration_error, found.auc) == pytest.approx((0.125, 0.5))


def test_several_models_are_each_audited_and_paired(fairpipe):
    table = rows_of(UNFAIR)
    better = (table.g == "b") & (table.y == 1) & (table.index % 1000 < 800)
    save(table.assign(new=table.p.mask(better, 1).where(table.index > 0)))
    run = fairpipe(f"{AUDIT} --prediction new --json")
    found, alone = run.json, fairpipe(f"{TABLE} --prediction new --json").json
    assert found["models"] == {"p": fairpipe(f"{AUDIT} --json").json, "new": alone}
    assert all(found[key] == alone[key] for key in alone.keys() - {"notes"})
    change = found["differences"]["new"]
    assert change["rows"] == 3999 and "3,999 rows that both have" in run.err
    assert change["accuracy"]["value"] == pytest.approx(200 / 3999)
    assert change["gap"]["low"] < 0.02**0.5 - 0.2 < change["gap"]["high"] < 0
    assert [one["outcome"] for one in change["by_group"].values()] == ["no clear change", "gained"]
    assert "Recall rose for '1 × b'" in words(fairpipe(f"{AUDIT} --prediction new"))
    both = pd.read_csv("a.csv")
    models = {"p": both.p, "new": both.new}
    in_python = audit(both.y, models, sensitive_features=both.g).to_dict()
    assert in_python["differences"] == found["differences"]


def test_each_group_audits_columns_apart_and_gates_on_all(fairpipe):
    table = rows_of(UNFAIR).assign(age=lambda table: 29 + table.index % 2)
    save(table)
    run = fairpipe(f"{AUDIT} --group age --bins age=30,60 --each-group --max-gap 0.1 --json")
    each = run.json["each_group"]
    assert each["age"]["groups"] == run.json["groups"] == ["under 30", "30 to under 60"]
    assert [one["verdict"] for one in each.values()] == ["not met", "met"]
    assert (run.json["verdict"], run.status) == ("not met", 3)
    assert "no row falls in the bin '60 and over'" in run.err
    options = {"bins": {"age": [30, 60]}, "each_group": True, "max_gap": 0.1}
    in_python = audit(table.y, table.p, sensitive_features=table[["g", "age"]], **options)
    assert in_python.to_dict() == run.json
    fairpipe(f"{AUDIT} --bins age=30").refused("'age'", "group")
    fairpipe(f"{AUDIT} --group age --bins age=60,30").refused("rise")


def test_weights_move_the_rates_and_their_scale_moves_nothing():
    table = rows_of(UNFAIR)
    weights = np.where((table.g == "b") & (table.y == 1) & (table.p == 0), 3.0, 1.0)
    light, heavy = (audited(table, sample_weight=weights * scale) for scale in (1, 1024))
    assert light.by_group.recall.tolist() == pytest.approx([0.8, 600 / 1800])
    assert light.to_dict() == heavy.to_dict()
    assert audited(table, sample_weight=[7] * 4000).to_dict() == audited(table).to_dict()
    assert audited(table, sample_weight=np.r_[0, np.nan, weights[2:]]).rows == 3998


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": [-1] * 4000}, "not be negative"),
        ({"y_score": np.zeros((4000, 2))}, "positive class's column"),
        ({"y_score": {"m": np.zeros(4000)}}, "both be dicts"),
        ({"max_gap": 5}, "at most 1"),
        ({"min_rows": -1}, "whole number"),
        ({"units": [1, 2]}, "2 rows"),
    ],
)
def test_misfitting_arguments_are_refused(options, message):
    with pytest.raises(FairpipeError, match=message):
        audited(rows_of(UNFAIR), **options)


def test_a_reordered_index_gets_a_note():
    table = rows_of(UNFAIR)
    found = audit(table.y, table.p, sensitive_features=table.g.sample(frac=1, random_state=0))
    assert "paired by position" in found.notes[0]


def test_a_flag_of_one_value_keeps_the_last_with_a_note(fairpipe):
    save(rows_of(UNFAIR))
    run = fairpipe(f"{AUDIT} --max-gap 0.1 --max-gap 0.5 --json")
    assert run.json["verdict"] == "met" and "--max-gap takes one value" in run.err


def test_fits_columns_accumulate(fairpipe):
    save(rows_of(UNFAIR))
    line = "fit a.csv --label y --group g --out m"
    fairpipe(f"{line} --features absent --features p").refused("'absent'")
    fairpipe(f"{line} --text absent --text p").refused("'absent'")


def test_missing_words_and_encodings_can_be_named(fairpipe):
    table = rows_of(UNFAIR).replace({"g": {"a": "север", "b": "юг"}})
    spoilt = pd.concat([table, table.head(40).assign(g="NULL"), table.head(40).assign(y="\\N")])
    spoilt.to_csv("a.csv", index=False, encoding="cp1251")
    assert "--missing" in fairpipe(f"{AUDIT} --encoding cp1251").err
    found = fairpipe(rf"{AUDIT} --encoding cp1251 --missing NULL --missing \N --json").json
    assert (found["groups"], found["rows"]) == (["север", "юг"], 4040)


def test_a_report_never_replaces_its_input(fairpipe):
    rows_of(UNFAIR).to_json("audit.json", orient="records")
    before = Path("audit.json").read_bytes()
    fairpipe(f"{AUDIT} --out .".replace("a.csv", "audit.json")).refused("is the input")
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("audit.json", before)]


def test_the_page_opens_with_words_and_a_chart_and_keeps_names_as_text(fairpipe):
    table = rows_of(UNFAIR).assign(s=lambda table: 0.2 + 0.6 * table.p)
    table = table.replace({"g": {"a": "<b>$x_1$ {0}\x1b[2J", "b": "_東京"}})
    save(table.replace({"y": {0: "<i>\x1b", 1: "1"}}))
    run = fairpipe(f"{TABLE} --score s --positive 1 --out report")
    page, markdown = (Path(f"report/audit.{one}").read_text("utf-8") for one in ("html", "md"))
    assert page.index("does not serve all") < page.index("████") < page.index("<img")
    assert "(audit-thresholds.png)" in markdown and Path("report/audit-thresholds.png").is_file()
    notebook = audited(table)._repr_html_()
    assert "<table" in notebook and "&lt;b&gt;" in notebook
    for text in (page, markdown.replace(r"\<", ""), notebook):
        assert "<b>" not in text and "<i>" not in text
    assert "\x1b" not in run.out + run.err + markdown
    assert json.loads(Path("report/audit.json").read_text())["auc"] == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("command", "listed"),
    [("", []), ("audit", CRITERIA), ("fit", ["ldam_reg"]), ("predict", []), ("reproduce", [])],
)
def test_help_has_an_example_and_the_choices(fairpipe, command, listed):
    run = fairpipe(f"{command} --help")
    assert f"example:\n  fairpipe {command}" in run.out
    assert all(name in run.out for name in listed)
