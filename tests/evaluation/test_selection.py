from math import nan

from fairpipe.evaluation.metrics import Scores
from fairpipe.evaluation.selection import Candidate, choose_all, lowest_dto


def candidates(*points):
    return [
        Candidate({"id": index}, status[0] if status else "ok", Scores(f1, f1, gap, gap))
        for index, (f1, gap, *status) in enumerate(points)
    ]


def test_the_main_rule_takes_the_lowest_dto_among_healthy_runs():
    runs = candidates((0.8, 0.4), (0.7, 0.1), (0.6, 0), (0.9, 0, "collapsed"), (1, 0, "diverged"))
    assert lowest_dto(runs).config == {"id": 1}
    assert not lowest_dto(runs).flag


def test_a_method_with_no_healthy_run_is_flagged():
    assert "collapsed" in lowest_dto(candidates((0.3, 0, "collapsed"))).flag


def test_without_a_gap_macro_f1_decides():
    assert lowest_dto(candidates((0.7, nan), (0.8, nan))).config == {"id": 1}


def test_the_papers_rules():
    three = candidates((0.8, 0.3), (0.71, 0.2), (0.69, 0.0))
    choices = choose_all(
        {
            "inlp": candidates((0.8, 0.5), (0.7, 0.1), (0.4, 0.0)),
            "ldam_adv": candidates((0.6, 0.0), (0.65, 0.4)),
            **dict.fromkeys(("ldam_reg", "ldam", "ldam_iw"), three),
        }
    )
    table, figure = (
        {m: c.config["id"] for m, c in choices[r].items()} for r in ("table", "figure")
    )
    assert table == {"inlp": 1, "ldam_reg": 1, "ldam_iw": 1, "ldam_adv": 1}
    assert figure == {"ldam": 0, "ldam_iw": 2}
    assert [method for method, choice in choices["table"].items() if choice.flag] == ["ldam_adv"]
