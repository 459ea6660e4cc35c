"""The demo profile cut down to seconds, and ways to run it in other processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from fairpipe.experiment.params import load_params
from fairpipe.experiment.params_file import read_yaml
from fairpipe.experiment.pipeline import Pipeline

ROOT = Path(__file__).parents[2]


def small_params(only=("tweets", "stereo_80", "skew_90")):
    params = read_yaml(ROOT / "params.yaml") | {"profile": "demo", "only": list(only)}
    params["compute"] |= {"device": "cpu", "workers": 1}
    demo = params["profiles"]["demo"]
    params["profiles"] = {"demo": demo}
    demo["seeds"] = [0, 1]
    demo["training"] |= {"epochs": 3, "hidden": 8, "learning_rate": 0.05}
    demo["grids"] = {"vanilla": {}, "ldam_reg": {"rho": [1, 30]}, "inlp": {"directions": [1, 2]}}
    del params["datasets"]["tweets"]["sweep"], demo["datasets"]["tweets"]["sweep"]
    return params


def write_params(folder, params):
    folder.mkdir(exist_ok=True)
    (path := folder / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
    return path


def pipeline_in(folder, params=None):
    return Pipeline(load_params(write_params(folder, params or small_params())), folder)


def record_bytes(folder):
    return {path.name: path.read_bytes() for path in folder.glob("reports/*/records/[!.]*")}


def copy_checkout(folder, params):
    """Commands that run there import its copy of the package."""
    for name in ("fairpipe", "stages", "checks"):
        shutil.copytree(ROOT / name, folder / name)  # with bytecode, which saves compiling
    for name in ("dvc.yaml", "Makefile", ".dvcignore", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for name in (".dvc/config", ".dvc/.gitignore", "data/own/README.md"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    write_params(folder, params)
    return folder


def command(folder, *arguments, check=True):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {
        "PATH": path,
        "PYTHONPATH": "",
        "DVC_SITE_CACHE_DIR": str(folder.parent / "site"),
    }
    done = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done
