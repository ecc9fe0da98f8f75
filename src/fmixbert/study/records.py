"""What a study's steps record. The command reads these too, so they import no method."""

from pydantic import BaseModel

from fmixbert.core.lineage import Lineage, Pretrained
from fmixbert.core.links import Links
from fmixbert.core.records import Record
from fmixbert.evaluation.records import Metrics
from fmixbert.settings import Settings
from fmixbert.settings.training import MethodName

CELLS_CSV, SUMMARY_CSV, TABLES_MARKDOWN = "cells.csv", "summary.csv", "tables.md"


class Sample(BaseModel, frozen=True):
    """One choice of labelled rows, which all methods train on."""

    ratio: float | None = None
    share: float | None = None
    labels: int | None = None  # the number that all ratios share
    seed: int = 0
    fold: int | None = None  # from 1, in cross-validation

    @property
    def level(self) -> str:
        return f"{100 * self.share:g}%" if self.share else f"1:{self.ratio:g}"

    @property
    def title(self) -> str:
        fold = f", fold {self.fold}" if self.fold else ""
        return f"{self.level}, seed {self.seed}{fold}"

    def applied_to(self, settings: Settings) -> Settings:
        split = {"split.ratio": self.ratio, "split.share": self.share, "split.labels": self.labels}
        return settings.changed({**split, "seed": self.seed, "baselines": False})


class StudyRun(BaseModel, frozen=True):
    """One method, trained and scored on one sample."""

    sample: Sample
    method: MethodName
    method_title: str
    alpha: float | None = None  # if it is not the method's own
    sweep_alpha: float | None = None  # its column in the alpha sweep, if it has one

    @property
    def title(self) -> str:
        alpha = f", alpha {self.alpha}" if self.alpha else ""
        return f"{self.method_title} at {self.sample.title}{alpha}"


class Plan(Record):
    run_id: str
    launch: str  # tells this start of the pipeline from earlier ones of the same study
    reviews_key: str
    runs: list[StudyRun]
    keys: dict[str, str]  # each run's key for finished work, by its title
    encoders: dict[MethodName, Pretrained]

    @property
    def samples(self) -> list[Sample]:
        return list(dict.fromkeys(run.sample for run in self.runs))


class RunScores(BaseModel):
    """How a run ended. A failed one has an error and no scores."""

    run: StudyRun
    encoder: str
    run_id: str = ""
    metrics: Metrics | None = None
    plain_metrics: Metrics | None = None
    collapsed: bool = False
    error: str | None = None

    def flat(self) -> dict[str, object]:
        """Return it as an entry of `study --json`."""
        return {
            "method": self.run.method,
            **self.run.sample.model_dump(),
            "alpha": self.run.alpha,
            **self.model_dump(exclude={"run"}),
        }


class StudyOutcome(Record):
    run_id: str
    results: list[RunScores]
    lineages: list[Lineage]  # one for each sample, in the order of the results
    encoders: dict[MethodName, Pretrained]

    @property
    def failed(self) -> list[RunScores]:
        return [result for result in self.results if result.error]


class PublishedStudy(Links):
    """How a study ended, as its last task tells a waiting command."""

    run_id: str
    results: list[RunScores]
