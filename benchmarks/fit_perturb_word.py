"""`fairpipe fit --method perturb_word` on the stereo-0.8 tweets as a CSV, over three seeds.

    python -m benchmarks.fit_perturb_word [--pool dev] [--seeds 0 1 2]

The CSV holds the setting's skewed training rows and no others, so `fit` has no balanced dev set and
no extra rows for the protected head. Each model is then scored on the corpus's balanced test pool,
or for development on its dev pool. The first is also exported, and run by transformers alone.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.command import measured
from fairpipe.data.dataset import DEV, TEST, TRAIN
from fairpipe.data.resampling import resample
from fairpipe.encoders.tokens.params import TrainableTransformerParams
from fairpipe.errors import one_message
from fairpipe.experiment.params import load_params
from fairpipe.fitting.export import export_model
from fairpipe.fitting.predict import predict_file

LARGEST_GAP, LEAST_F1 = 0.15, 0.68
_COLUMNS = ["--label=mood", "--group=dialect"]
_PIPELINE = """
import json, sys
sys.modules["fairpipe"] = None  # as if it were not installed
from transformers import pipeline
results = pipeline("text-classification", sys.argv[1])(json.load(sys.stdin), truncation=True)
print(json.dumps([result["label"] for result in results]))
"""


def tweets(pool: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The skewed rows for `fit`, and the balanced pool."""
    dataset = load_params(profile="sample").datasets["tweets_text"]
    corpus = dataset.corpus.build()
    moods, dialects = np.array(corpus.class_names), np.array(corpus.group_names)
    table = pd.DataFrame(
        {"tweet": corpus.texts, "mood": moods[corpus.labels], "dialect": dialects[corpus.groups]}
    )
    skewed = resample(corpus, dataset.settings["stereo_80"])[TRAIN]
    return table.iloc[skewed], table.iloc[corpus.row_ids[pool]]


def encoder() -> str:
    """The one that the pipeline fine-tunes on these tweets, at its pinned revision."""
    finetune = load_params(profile="sample").datasets["tweets_text"].finetune
    assert finetune and isinstance(finetune.encoder, TrainableTransformerParams)
    return f"{finetune.encoder.model}@{finetune.encoder.revision}"


def exported_classes(model: Path, out: Path, texts: list[str]) -> list[str]:
    export_model(model, out)
    command = [sys.executable, "-c", _PIPELINE, str(out)]
    done = subprocess.run(
        command, input=json.dumps(texts), stdout=subprocess.PIPE, text=True, check=True
    )
    return list(json.loads(done.stdout))


def run(folder: Path, pool: str, seeds: list[int]) -> bool:
    skewed, balanced = tweets(pool)
    skewed.to_csv(folder / "tweets.csv", index=False)
    balanced.to_csv(folder / "pool.csv", index=False)
    rows = []
    for seed in seeds:
        model, predicted = folder / f"model{seed}", folder / f"predicted{seed}.csv"
        options = ["--text=tweet", "--method=perturb_word", f"--encoder={encoder()}"]
        fit = measured(
            "fit", folder / "tweets.csv", *_COLUMNS, *options, f"--seed={seed}", f"--out={model}"
        )
        predict_file(model, folder / "pool.csv", predicted)
        audit = measured("audit", predicted, *_COLUMNS, "--prediction=prediction").result
        rows.append(
            {
                "seed": seed,
                "epsilon": fit.result["config"]["epsilon"],
                "macro_f1": audit["macro_f1"],
                "gap_rms": audit["gap_rms"],
                "card's gap": fit.result["gap_rms"],
                "card's plain gap": fit.result["plain"]["gap_rms"],
                "seconds": round(fit.seconds),
            }
        )
    frame = pd.DataFrame(rows)
    print(f"Fitted on {len(skewed):,} rows, scored on the {len(balanced):,} of the {pool} pool:")
    print(frame.round(3).to_string(index=False))

    exported = exported_classes(folder / f"model{seeds[0]}", folder / "hf", list(balanced.tweet))
    agreeing = (pd.read_csv(folder / f"predicted{seeds[0]}.csv").prediction == exported).sum()
    checks = {
        f"every gap is under {LARGEST_GAP}": (frame.gap_rms < LARGEST_GAP).all(),
        f"every macro-F1 is over {LEAST_F1}": (frame.macro_f1 > LEAST_F1).all(),
        f"the export gives predict's classes ({agreeing:,} rows)": agreeing == len(balanced),
    }
    for claim, holds in checks.items():
        print(f"{'yes' if holds else 'NO'}: {claim}")
    return all(checks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pool", choices=[DEV, TEST], default=TEST)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    with one_message(), tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if run(Path(folder), options.pool, options.seeds) else 1)


if __name__ == "__main__":
    main()
