"""Running a profile's repeats in turn, for the DVC stages and `fairpipe reproduce`."""

from collections.abc import Sequence
from pathlib import Path

from fairpipe.errors import FairpipeError
from fairpipe.experiment.corpus import Corpus, prepare_corpora
from fairpipe.experiment.params import PipelineParams, load_params
from fairpipe.experiment.plan import params_key, plan_configured, plan_searches
from fairpipe.experiment.repeat import Repeat, run_repeat
from fairpipe.hardware import device_name
from fairpipe.progress import say
from fairpipe.records import CONFIGURED, REPEAT, RecordFolder
from fairpipe.search.store import RunStore
from fairpipe.storage import write_json


class Pipeline:
    """The constructor validates the params. A `kind` of plan is `REPEAT` or `CONFIGURED`."""

    def __init__(self, params: PipelineParams, root: Path) -> None:
        self.params, searches = params, plan_searches(params)
        self.plans = {REPEAT: searches, CONFIGURED: plan_configured(params, searches)}
        self.keys = {kind: params_key(params, plan) for kind, plan in self.plans.items()}
        self.seeds = sorted({seed for search in searches for seed in search.seeds})
        self.reports = root / "reports" / params.profile
        self.records = RecordFolder(self.reports / "records")
        # The stages' own outputs, which DVC deletes before it trains. `records` gets copies.
        data = root / "data" / params.profile
        self.outputs = {REPEAT: data / "runs", CONFIGURED: data / "configured"}
        self.corpora: dict[str, Corpus] = {}
        if not params.compute.scheduler:
            device_name(params.compute.device)

    def train(self, kind: str, seeds: Sequence[int] | None = None) -> None:
        """Train and record these seeds' repeats, preparing only the corpora that they need."""
        output, seeds = RecordFolder(self.outputs[kind]), seeds or self.seeds
        plan = [search for search in self.plans[kind] if {*search.seeds} & {*seeds}]
        self.corpora = prepare_corpora(self.params, plan, self.corpora)
        downloads = {name: corpus.downloads for name, corpus in self.corpora.items()}
        write_json(output.path / "downloads.json", downloads)
        for seed in seeds:
            repeat = Repeat(self.params, seed, self.keys[kind], RunStore(), output.path)
            if any(seed in search.seeds for search in plan):
                records = run_repeat(repeat, plan, self.corpora)
                self.publish([output.write(kind, records)])
                say(f"{self.records.file(kind, seed)}: {len(records):,} runs")

    def publish(self, files: Sequence[Path]) -> None:
        """Add finished repeats to the records, and then delete the stale ones."""
        for file in files:
            self.records.add(file)
        for file in self.records.stale(self.keys.values(), self.seeds):
            file.unlink()

    def add_repeat(self, seed: int) -> None:
        """Train one more repeat. Raise an error if that would delete existing records."""
        if seed not in self.seeds:
            raise FairpipeError(
                f"{seed} is not one of the seeds {self.seeds}. "
                f"Add it to profiles.{self.params.profile}.seeds first."
            )
        if stale := self.records.stale(self.keys.values(), self.seeds, [REPEAT]):
            raise FairpipeError(
                f"{stale[0]} was made with other params. Restore those params to add a repeat, "
                "or start again with `make repro`, which replaces the records."
            )
        self.train(REPEAT, [seed])
        self.train(CONFIGURED, [seed])


def reproduce(
    out: Path, profile: str | None = None, params_file: Path | None = None, paper: str | None = None
) -> Path:
    """Run the pipeline without DVC, writing under `out`, and return the report's folder."""
    from fairpipe.reporting.report import write_report, write_selected_methods  # matplotlib is slow
    from fairpipe.reporting.score_files import grid_search_scores, write_scores

    params = load_params(params_file, profile)
    if paper:
        params = params.model_copy(update={"only": [*params.only, paper]})
    pipeline = Pipeline(params, out)
    pipeline.train(REPEAT)
    pipeline.train(CONFIGURED)
    records = pipeline.records.read()
    write_report(records, pipeline.reports)
    write_scores(records, pipeline.reports, grid_search_scores(records))
    write_selected_methods(records, pipeline.reports, params.report.compare)
    say(f"The report is {pipeline.reports / 'index.html'}")
    return pipeline.reports
