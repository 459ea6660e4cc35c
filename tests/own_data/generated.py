"""Generated features whose bias is known."""

import numpy as np
import pandas as pd


def biased_rows(rows, seed=0, skew=0.85, width=6):
    """Two classes. The features show the group more clearly than the class, which it predicts."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=rows)
    groups = np.where(rng.random(rows) < skew, labels, 1 - labels)
    features = rng.normal(size=(rows, width))
    features[:, 0] += 2.0 * labels
    features[:, 1] += 3.0 * groups
    return features.round(4), labels, groups


def long_tailed_rows(rows, seed=0, width=24, signal=3.0):
    """12 classes, each 0.7 times as common as the last, and 5 uneven groups tied to them."""
    rng = np.random.default_rng(seed)
    shares = 0.7 ** np.arange(12)
    labels = rng.choice(12, rows, p=shares / shares.sum())
    uneven = rng.choice(5, rows, p=[0.4, 0.25, 0.2, 0.1, 0.05])
    groups = np.where(rng.random(rows) < 0.5, labels % 5, uneven)
    features = rng.standard_normal((rows, width), dtype=np.float32)
    features[np.arange(rows), labels] += signal
    features[np.arange(rows), 12 + groups] += 3.0
    return features, labels, groups


def frame_of(features, labels, groups):
    frame = pd.DataFrame(features).add_prefix("x")
    frame.insert(0, "id", [f"{row:05}" for row in range(len(frame))])
    return frame.assign(label=np.array(["no", "yes"])[labels], group=np.array(["a", "b"])[groups])
