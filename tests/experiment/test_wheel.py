import subprocess
import sys
import zipfile

import pytest

from tests.experiment.small import ROOT

# Run from the unpacked wheel, with the optional packages out of reach.
PROGRAM = """
import sys
sys.modules["dvc"] = sys.modules["distributed"] = None
import fairpipe.experiment.compare, fairpipe.experiment.pipeline
from fairpipe.experiment.params import load_params
from fairpipe.experiment.params_file import default_params_file
print(default_params_file(), load_params().profile)
"""


@pytest.mark.slow
def test_the_wheel_carries_the_checkouts_params_and_needs_no_dvc(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("fairpipe_nlp-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := tmp_path / "site")

    packaged = site / "fairpipe/experiment/params.yaml"
    assert packaged.read_bytes() == (ROOT / "params.yaml").read_bytes()
    for file in (ROOT / "fairpipe").rglob("*.*"):
        assert "__pycache__" in file.parts or (site / file.relative_to(ROOT)).exists()
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=site, capture_output=True, text=True)
    assert done.stdout.strip() == f"{packaged} demo", done.stderr
