"""The README's figures are the committed reports', and the manual's examples and links work."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import pytest

from fairpipe.cli import main
from fairpipe.experiment.params import load_params

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
HEADLINE_METHODS = {
    "Plain model": "vanilla",
    "INLP": "inlp",
    "LDAM_iw": "ldam_iw",
    "LDAM_reg": "ldam_reg",
    "Balanced weights": "balanced",
    "`auto`": "auto",
    "Plain fine-tuning": "finetuned",
    "Word perturbation": "perturb_word",
}


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def block_with(page, phrase):
    blocks = re.findall(r"```\w+\n(.*?)```", text_of(page), re.DOTALL)
    (block,) = (block for block in blocks if phrase in block)
    return block


@pytest.fixture
def beside_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def test_the_readmes_table_is_that_of_the_committed_results():
    rows = csv.DictReader(text_of("reports/sample/results.csv").splitlines())
    results = {(row["setting"], row["method"]): row for row in rows}
    for label, method in HEADLINE_METHODS.items():
        line = re.search(rf"(?m)^\| {label} \|(.*)\|$", text_of("README.md"))[1]
        for setting, cell in zip(["stereo-0.8", "surgeon-nurse"], line.split("|"), strict=True):
            row = results.get((setting, method))
            reported = [float(row["macro_f1"]), float(row["gap_rms"])] if row else []
            shown = [float(number) for number in re.findall(r"[\d.]+", cell)]
            assert shown == pytest.approx(reported, abs=0.00051), (label, setting)  # rounding


def test_the_readmes_findings_are_those_of_the_committed_report():
    readme, report = text_of("README.md"), text_of("reports/sample/README.md")
    verdict, signs = r"(?m)^- \*\*[\w ]+:\*\* [^<\n]+", r"In \d+ places.*?excludes zero"
    assert len(re.findall(verdict, readme)) == 8
    assert re.findall(verdict, readme) == re.findall(verdict, report)
    assert re.search(signs, readme)[0] == re.search(signs, report)[0]


def test_the_tables_of_peers_are_those_of_the_committed_results():
    rows = list(csv.DictReader(text_of("reports/peers.csv").splitlines()))
    labels = {"fit": "`fairpipe fit`", "plain": "Plain", "oxonfair": "Oxon", "fairlearn": "Fairl"}
    pages = {"README.md": ["dto"], "docs/peers.md": ["macro_f1", "gap_rms", "dto"]}
    for page, scores in pages.items():
        table = text_of(page).partition("DTO")[2]
        for method, label in labels.items():
            line = re.search(rf"(?m)^\| {label}[^|]*((?:\|[^|]*){{4}})", table)[1]
            reported = [
                float(row[key]) for row in rows if row["method"] == method for key in scores
            ]
            shown = [float(number) for number in re.findall(r"[\d.]+", line)]
            assert shown == pytest.approx(reported, abs=0.00051), (page, method)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```", "", text_of(page), flags=re.DOTALL)
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", text_of(target).lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link


def test_the_readmes_commands_run_as_written(beside_examples, capsys):
    commands = block_with("README.md", "--encoder hashing")
    assert commands == block_with("docs/own-data.md", "--encoder hashing")
    for line in commands.splitlines():
        main(shlex.split(line)[1:])
    assert "Audit of prediction in predictions.csv" in capsys.readouterr().out


def test_the_python_example_runs_as_written(beside_examples):
    names = {}
    exec(block_with("docs/own-data.md", "FairClassifier"), names)
    assert names["result"].rows == len(names["new"])


@pytest.mark.parametrize(
    ("page", "phrase", "dataset"),
    [
        ("docs/pipeline.md", "my_bios", "my_bios"),
        ("docs/perturbation.md", "birnn", "professions"),
    ],
)
def test_the_examples_of_params_are_valid(page, phrase, dataset, tmp_path):
    (changes := tmp_path / "changes.yaml").write_text(block_with(page, phrase), encoding="utf-8")
    assert load_params(changes).datasets[dataset] != load_params().datasets.get(dataset)


def test_the_audits_example_runs_as_written(beside_examples):
    names = {}
    exec(block_with("docs/audit.md", "fairpipe.audit"), names)
    assert names["result"].by_group.rows.sum() == len(names["rows"])
