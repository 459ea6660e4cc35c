"""The demo profile cut down to seconds, and ways to run it in other processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from fairpipe.experiment import prepare
from fairpipe.experiment.params_file import load_params, read_yaml
from fairpipe.experiment.study import Study

ROOT = Path(__file__).parents[2]


def small_params(datasets=("tweets",)):
    params = read_yaml(ROOT / "params.yaml")
    params |= {"profile": "demo", "datasets": list(datasets), "configured": list(datasets)}
    params["finetuned"] = []
    params["compute"] |= {"device": "cpu", "workers": 1}
    demo = params["profiles"]["demo"]
    params["profiles"] = {"demo": demo}
    demo["seeds"] = [0, 1]
    demo["training"] |= {"epochs": 3, "hidden": 8, "learning_rate": 0.05}
    demo["grids"] = {"vanilla": {}, "ldam_reg": {"rho": [1, 30]}, "inlp": {"directions": [1, 2]}}
    demo["datasets"] = {name: demo["datasets"][name] | {"sweep": {}} for name in datasets}
    tweets = demo["datasets"]["tweets"]
    tweets["settings"] = {key: tweets["settings"][key] for key in ("stereo_80", "skew_90")}
    return params


def write_params(folder, params):
    (path := folder / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
    return path


def prepared_study(folder, params=None):
    """Everything before training is done."""
    folder.mkdir(exist_ok=True)
    study = Study(load_params(write_params(folder, params or small_params())), folder)
    for step in (prepare.filter_corpus, prepare.split, prepare.encode):
        step(study, "tweets")
    return study


def copy_checkout(folder, params):
    """Commands that run there import its copy of the package."""
    for name in ("fairpipe", "stages", "checks"):
        shutil.copytree(ROOT / name, folder / name)  # with bytecode, which saves compiling
    for name in ("dvc.yaml", ".dvcignore", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    (folder / ".dvc").mkdir()
    for name in (".dvc/config", ".dvc/.gitignore"):
        shutil.copy(ROOT / name, folder / name)
    write_params(folder, params)
    return folder


def command(folder, *arguments, check=True):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "DVC_SITE_CACHE_DIR": str(folder.parent / "site")}
    done = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def run_files(study):
    folder = study.runs("tweets", "sweep")
    return {path.name: path.read_bytes() for path in sorted(folder.glob("*.npz"))}
