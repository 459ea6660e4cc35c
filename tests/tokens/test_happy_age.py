"""`happy-age` read from its files, on generated rows in HappyDB's format."""

import numpy as np
import pytest

from tests.corpora.upstream import as_corpus

DECADES = {2: "exam", 3: "baby", 4: "house", 5: "garden"}
ODD_AGES = ["37years", "25.0", "{}", "2", "586", "prefer not to say", ",30"]


@pytest.fixture
def corpus(upstream):
    random = np.random.default_rng(0)
    rows = [
        f"{('sun', 'won')[row % 2]} {DECADES[age // 10]} {row},{('no', 'yes')[row % 2]},{age}"
        for row, age in enumerate(random.integers(20, 60, 400))
    ]
    odd = [f'odd w{row},yes,"{age}"' for row, age in enumerate(ODD_AGES)]
    files = {
        name: upstream.publish(f"{name}.csv", "\n".join(["moment,agency,age", *lines]).encode())
        for name, lines in {"first": rows, "second": odd}.items()
    }
    return {"kind": "happy_age", "files": files}


def test_ages_are_cleaned_and_cut_into_bins(corpus):
    dataset = as_corpus(corpus).build()
    assert (len(dataset), dataset.attribute[-2:].tolist()) == (402, [37, 25])
    assert dataset.notes == ["5 rows without an age from 18 to 100 are left out."]
    assert np.bincount(dataset.groups) == pytest.approx([100] * 4, abs=15)
    halves = as_corpus(corpus | {"bins": [40]}).build()
    assert halves.group_names == ["under 40", "40 and over"]
    assert np.array_equal(halves.groups, halves.attribute >= 40)
