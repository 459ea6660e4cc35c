"""Start-up, memory and one row's latency of saved models, beside Fairlearn's ThresholdOptimizer.

    python -m benchmarks.serving

All are fitted on Adult. ThresholdOptimizer wraps boosted trees on the same columns, and is loaded
with pickle. Each model is served by a fresh process, in turns. Times are processor times, so that
other work on the machine matters little. Needs the `peers` extra.
"""

import contextlib
import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

ROUNDS = 5
_SERVER = """
import json, time, warnings
import pandas as pd
warnings.simplefilter("ignore")
row = pd.read_csv("row.csv")
{load}
predict()
start, times = time.process_time(), []
for _ in range(100):
    before = time.process_time()
    predict()
    times.append(time.process_time() - before)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(json.dumps([start, int(peak) / 1000, 1000 * sorted(times)[50]]))
"""
_OURS = "import fairpipe; model = fairpipe.load({!r}); predict = lambda: model.predict(row)"
_LOADS = {
    "fairpipe repair": _OURS.format("repair"),
    "fairpipe fit": _OURS.format("fit"),
    "ThresholdOptimizer": "import pickle; model = pickle.load(open('peer.pickle', 'rb')); "
    "X = row.drop(columns=['label', 'group', 'score']); "
    "predict = lambda: model.predict(X, sensitive_features=row.group)",
}


def fit_models(folder: Path) -> None:
    from fairlearn.postprocessing import ThresholdOptimizer
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    from fairpipe.cli import main
    from fairpipe.corpora.census import AdultParams

    table = AdultParams().table().rename(columns={"income-per-year": "label", "sex": "group"})
    table["label"] = (table.label == ">50K").astype(int)
    X, old, new = table.drop(columns=["label", "group"]), slice(16_000), slice(16_000, None)
    words = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    columns = words, make_column_selector(dtype_exclude="number")
    trees = make_pipeline(
        make_column_transformer(columns, remainder="passthrough"),
        HistGradientBoostingClassifier(random_state=0),
    ).fit(X[old], table.label[old])
    peer = ThresholdOptimizer(estimator=trees, constraints="equalized_odds", prefit=True)
    peer.fit(X[new], table.label[new], sensitive_features=table.group[new])
    (folder / "peer.pickle").write_bytes(pickle.dumps(peer))

    scored = table[new].assign(score=trees.predict_proba(X[new])[:, 1])
    table.to_csv(folder / "fit.csv", index=False)
    scored.to_csv(folder / "repair.csv", index=False)
    scored[:1].to_csv(folder / "row.csv", index=False)
    for command, options in {"fit": "--features=*", "repair": "--score=score --use-group"}.items():
        files = [str(folder / f"{command}.csv"), f"--out={folder / command}"]
        main([command, *files, "--label=label", "--group=group", "--json", *options.split()])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.redirect_stdout(None):
            fit_models(Path(folder))
        # As in an installed package, no module is compiled at start-up, but in the first round.
        rows, environment = [], os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        for name, load in [*_LOADS.items()] * ROUNDS:
            command = [sys.executable, "-c", _SERVER.format(load=load)]
            output = subprocess.check_output(command, cwd=folder, env=environment)
            rows.append([name, *json.loads(output)])
    columns = ["model", "start-up (s)", "peak memory (MB)", "one row (ms)"]
    medians = pd.DataFrame(rows, columns=columns).groupby("model", sort=False).median()
    print(medians.round(2).to_string())
    sys.exit(0 if (medians <= medians.loc["ThresholdOptimizer"]).all(axis=None) else 1)


if __name__ == "__main__":
    main()
