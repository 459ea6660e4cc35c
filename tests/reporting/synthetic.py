"""Records whose true scores are known: two classes and two groups, with recalls drawn by block."""

import numpy as np
import pandas as pd

from fairpipe.records import BLOCKS
from fairpipe.reporting.published import PUBLISHED

LABELS = {"ldam_reg": "LDAM_reg", "ldam_adv": "LDAM_adv", "ldam_iw": "LDAM_iw", "inlp": "INLP"}


def counts(score, gap, rows=1000, rng=None, blocks=None):
    """Accuracy and macro-F1 are `score`, and each class's gap is `gap`. Exact without `rng`."""
    recalls = np.clip(score + gap / 2 * np.array([[1, -1], [-1, 1]]), 0, 1)
    recalls = recalls if blocks is None else np.tile(recalls, (blocks, 1, 1))
    hits = rows * recalls if rng is None else rng.binomial(rows, recalls)
    table = np.stack([hits, rows - hits], axis=-1).astype(float)
    table[..., 1, :, :] = table[..., 1, :, ::-1].copy()
    return table


def runs(setting, method, score, gap, *, repeats=4, rows=20_000, spread=0.0, seed=0, **columns):
    """One run in each repeat. `spread` is the gap's standard deviation over repeats."""
    rng = np.random.default_rng([seed, *f"{setting} {method} {columns.get('config')}".encode()])
    dev = columns.pop("dev", (score, gap))
    return [
        {
            "dataset": "tweets",
            "corpus": "tweets",
            "setting": setting,
            "origin": "stand-in",
            "description": "Made up.",
            "class_names": ["sad", "happy"],
            "group_names": ["a", "b"],
            "test_rows_key": columns.get("corpus", "tweets"),
            "repeat": repeat,
            "fold": 0,
            "encoder": "an encoder",
            "finetuned": False,
            "method": method,
            "label": LABELS.get(method, method),
            "family": "paper",
            "colour": "#0072B2",
            "infers_group": False,
            "cross_validates": False,
            "config": {},
            "machine": "a machine",
            "preset": "corrected",
            "status": "ok",
            "fit_choice": False,
            "dev": counts(*dev),
            "test": counts(score, gap + spread * rng.normal(), rows // BLOCKS, rng, BLOCKS),
            "drawn": None,
            "drawn_last": None,
            "details": {},
        }
        | columns
        for repeat in range(repeats)
    ]


def frame(*lists):
    return pd.DataFrame([run for some in lists for run in some])


def as_printed(**options):
    """Records whose truth is what the tables print. A cell printed twice is the first table's."""
    cells = {}
    for table in (table for table in PUBLISHED.values() if table.metrics != ["rim"]):
        for method, printed in table.methods.items():
            for setting, score, second in zip(table.settings, *printed.values(), strict=True):
                gap = 1 - second if "fairness" in printed else second
                score -= 0.04 * setting.startswith("imbalance")  # or a recall would exceed 1
                dataset = table.dataset or setting
                columns = {"dataset": dataset, "finetuned": table.finetuned} | options
                if method.startswith("perturb"):
                    columns |= {"config": {"epsilon": 0.4}, "details": {"epsilon_share": 0.4}}
                if method == "inlp_finetuned":
                    columns["config"] = {"directions": {"stereo-0.7": 115}.get(setting, 200)}
                found = runs(setting, method, score, gap, **columns)
                cells.setdefault((dataset, setting, method), found)
    return frame(*cells.values())
