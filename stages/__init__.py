"""DVC's entry points: `python -m stages.NAME [DATASET]` runs one step in the checkout."""

import sys
from collections.abc import Callable
from pathlib import Path

from fairpipe.errors import one_message
from fairpipe.experiment.params_file import load_params
from fairpipe.experiment.study import Study


def run(step: Callable[..., None]) -> None:
    with one_message():
        step(Study(load_params(Path("params.yaml")), Path()), *sys.argv[1:])
