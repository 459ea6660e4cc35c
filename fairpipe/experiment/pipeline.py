"""A profile's repeats, one after another. The DVC stages and `fairpipe reproduce` call this."""

from collections.abc import Sequence
from pathlib import Path

from fairpipe.errors import FairpipeError
from fairpipe.experiment.corpus import Corpus, fetch_datasets, prepare_corpora
from fairpipe.experiment.params import PipelineParams, load_params
from fairpipe.experiment.plan import params_key, plan_configured, plan_searches
from fairpipe.experiment.repeat import Repeat, run_repeat
from fairpipe.experiment.study import CONFIGURED, REPEAT, Study
from fairpipe.hardware import device_name
from fairpipe.progress import say
from fairpipe.records import write_records
from fairpipe.search.store import RunStore
from fairpipe.storage import write_json


class Pipeline:
    """Making one refuses bad params, before any work."""

    def __init__(self, params: PipelineParams, root: Path) -> None:
        self.params, self.study = params, Study(root, params.profile)
        searches = plan_searches(params)
        self.plans = {REPEAT: searches, CONFIGURED: plan_configured(params, searches)}
        self.keys = {kind: params_key(params, plan) for kind, plan in self.plans.items()}
        self.seeds = sorted({seed for search in searches for seed in search.seeds})
        self.corpora: dict[str, Corpus] = {}
        if not params.compute.scheduler:
            device_name(params.compute.device)

    def fetch(self) -> None:
        fetch_datasets(self.params, sorted({search.dataset for search in self.plans[REPEAT]}))

    def train(self, kind: str, seeds: Sequence[int] | None = None) -> None:
        """Prepares only the corpora that these seeds need, and each only once."""
        local, seeds = self.study.local(kind), seeds or self.seeds
        plan = [search for search in self.plans[kind] if {*search.seeds} & {*seeds}]
        unprepared = [search for search in plan if search.dataset not in self.corpora]
        self.corpora |= prepare_corpora(self.params, unprepared)
        downloads = {name: corpus.downloads for name, corpus in self.corpora.items()}
        write_json(local.path / "downloads.json", downloads)
        for seed in seeds:
            if any(seed in search.seeds for search in plan):
                repeat = Repeat(self.params, seed, self.keys[kind], RunStore(), local.path)
                records = run_repeat(repeat, plan, self.corpora)
                write_records(local.file(kind, seed), records)
                self.publish([local.file(kind, seed)])
                say(f"{self.study.records.file(kind, seed)}: {len(records):,} runs")

    def publish(self, files: Sequence[Path]) -> None:
        """Add finished repeats to the records. Only then do those of other params go."""
        for file in files:
            self.study.records.add(file)
        self.study.records.remove_stale(self.keys.values(), self.seeds)

    def add_repeat(self, seed: int) -> None:
        """One more repeat, beside those that are there. It never removes one."""
        if seed not in self.seeds:
            raise FairpipeError(
                f"{seed} is not one of the seeds {self.seeds}. "
                f"Add it to profiles.{self.params.profile}.seeds first."
            )
        if stale := self.study.records.stale(self.keys.values(), self.seeds, REPEAT):
            raise FairpipeError(
                f"{stale[0]} was made with other params. Restore those params to add a repeat, "
                "or start again with `make repro`, which replaces the records."
            )
        self.train(REPEAT, [seed])
        self.train(CONFIGURED, [seed])


def reproduce(
    out: Path, profile: str | None = None, params_file: Path | None = None, paper: str | None = None
) -> Path:
    """The pipeline without DVC. Writes data/ and reports/ under `out`, and returns the second."""
    params = load_params(params_file, profile)
    if paper:
        params = params.model_copy(update={"only": [*params.only, paper]})
    pipeline = Pipeline(params, out)
    pipeline.train(REPEAT)
    pipeline.train(CONFIGURED)
    pipeline.study.write_scores()
    pipeline.study.write_pages(params.report.compare)
    say(f"The report is {pipeline.study.reports / 'index.html'}")
    return pipeline.study.reports
