"""An audit depends on the rows alone: not on their order, their names or the file's format."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairpipe import audit
from fairpipe.auditing import audit_file
from fairpipe.auditing.options import AuditOptions
from fairpipe.evaluation.criteria import CRITERIA

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=9)

FORMATS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
}


@st.composite
def cases(draw):
    """A table with a tiny group and rows that have none; and how to audit it."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    classes, rows = draw(st.integers(2, 4)), draw(st.sampled_from([60, 300]))
    labels = rng.permutation(np.arange(rows) % classes)
    groups = rng.choice(["g0", "g1", "g2", "g3", None], rows, p=[0.5, 0.25, 0.18, 0.03, 0.04])
    groups[0] = "g0"
    table = pd.DataFrame({"y": labels, "g": groups})
    for model in ("old", "new"):
        table[model] = np.where(rng.random(rows) < 0.6, labels, rng.integers(classes, size=rows))
    table = table.assign(
        s=rng.random(rows).round(2),
        w=rng.integers(1, 9, rows) / 4,
        u=rng.integers(rows // 2, size=rows),
    )
    design = draw(st.sampled_from([{}, {"units": "u"}, {"sample_weight": "w"}]))
    return table, design, draw(st.sampled_from(list(CRITERIA)))


def audited(table, design, criterion, positive=1, reference="g0"):
    return audit(
        table.y,
        {"old": table.old, "new": table.new},
        y_score={"new": table.s},
        sensitive_features=table.g,
        criterion=criterion,
        positive=positive,
        reference=reference,
        min_rows=5,
        max_gap=0.6,
        **{argument: table[column] for argument, column in design.items()},
    ).to_dict()


def flat(value, names=None, path=()):
    """Every number and word by its place, whatever the order of lists, and under `names`."""
    names = names or {}
    if isinstance(value, list):
        parts = [flat(one, names) for one in value]
        keys = ("class",), ("group",), ("rate",), ()
        value = {
            str([part.get(key) for key in keys]): one
            for part, one in zip(parts, value, strict=True)
        }
    if not isinstance(value, dict):
        return {path: names.get(value, value) if isinstance(value, str) else value}
    return {
        place: leaf
        for key, one in value.items()
        if key != "notes"
        for place, leaf in flat(one, names, (*path, names.get(key, key))).items()
    }


@seeded
@given(cases(), st.integers(0, 99))
def test_the_order_of_the_rows_does_not_matter(case, seed):
    table, *how = case
    shuffled = table.sample(frac=1, random_state=seed, ignore_index=True)
    assert flat(audited(shuffled, *how)) == pytest.approx(flat(audited(table, *how)), abs=1e-9)


@seeded
@given(cases(), st.permutations(["ant", "Bee", "10", "9"]), st.permutations("zyxw"))
def test_the_names_of_classes_and_groups_do_not_matter(case, classes, groups):
    table, *how = case
    groups = dict(zip(["g0", "g1", "g2", "g3"], groups, strict=True))
    renamed = table.assign(
        g=table.g.map(groups), **{one: np.array(classes)[table[one]] for one in ("y", "old", "new")}
    )
    back = {name: str(code) for code, name in enumerate(classes)} | {
        v: k for k, v in groups.items()
    }
    found = flat(audited(renamed, *how, positive=classes[1], reference=groups["g0"]), back)
    expected = flat(audited(table, *how))
    for either in (found, expected):  # of equally bad cells, the first is named
        for place in [place for place in either if "worst" in place and place[-1] != "value"]:
            del either[place]
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("suffix", FORMATS)
@settings(seeded, max_examples=3)
@given(cases())
def test_the_file_format_does_not_matter(suffix, case):
    table, _, criterion = case
    options = {"criterion": criterion, "positive": 1, "min_rows": 5}
    with tempfile.TemporaryDirectory() as folder:
        FORMATS[suffix](table, path := Path(folder, f"rows.{suffix}"))
        asked = AuditOptions(**options)
        found = audit_file(path, "y", {"s": "score"}, ["g"], asked, unit="u", weight="w")
    design = {"units": table.u, "sample_weight": table.w}
    expected = audit(table.y, y_score=table.s, sensitive_features=table.g, **design, **options)
    assert flat(found.to_dict()) == pytest.approx(flat(expected.to_dict()), abs=1e-9)
