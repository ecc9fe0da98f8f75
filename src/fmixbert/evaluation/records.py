"""What training and evaluation record for the steps after them."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from fmixbert.lineage import Check, Counts
from fmixbert.methods import MethodName
from fmixbert.settings import FMixSettings, GateSettings, Settings

CHECKPOINT = "checkpoint"  # the scorer's folder, beside its TrainingRecord

Curve = list[dict[str, float]]
Metrics = dict[str, dict[str, float]]  # for the balanced and the natural mix, each score


class Record(BaseModel):
    """Stored under its class's name in a step's output folder."""

    format: Literal[1] = 1

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{type(self).__name__}.json").write_text(
            self.model_dump_json(), encoding="utf-8"
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / f"{cls.__name__}.json").read_bytes())


class Trial(BaseModel):
    number: int  # from 1
    state: Literal["complete", "pruned", "collapsed", "failed"]
    values: dict[str, float]  # under the settings' dotted names
    validation_mcc: float | None
    reason: str
    run_id: str


class Search(BaseModel):
    trials: list[Trial]
    best: Trial
    changes: dict[str, float]  # to the run's settings, so that they repeat the best trial
    importance: dict[str, float]

    def applied_to(self, settings: Settings) -> Settings:
        """What the search found takes the search's place."""
        return settings.changed({**self.changes, "tune": {}})


class SearchStart(Record):
    name: str  # in Optuna's database
    run_id: str


class BaselineList(Record):
    methods: list[MethodName]


class TrainingRecord(Record):
    run_id: str = ""
    method: MethodName = "f_mixbert"
    search: Search | None = None
    fmix: FMixSettings  # the settings, or the best that a search found
    teacher_curve: Curve
    student_curve: Curve
    best_step: int
    guesses: Counts  # the teacher's
    plain_offsets: list[float] = []  # give the answers of the model before any calibration
    collapsed: bool  # before any threshold, every validation text got the same class
    validation_mcc: float
    hardware: str


class MixResult(BaseModel):
    """The test rows, weighed to one mix of classes, at the offsets chosen for that mix."""

    shares: list[float]
    offsets: list[float]
    confusion: list[list[int]]
    scores: dict[str, float]
    intervals: dict[str, tuple[float, float]]


class Mistake(BaseModel):
    text: str
    rating: str
    label: str
    answer: str
    probability: float


class Standing(BaseModel):
    """A version's test MCC, and the export that it came from."""

    mcc: float
    shares: list[float]
    rows: int


class Candidate(Record):
    standing: Standing
    negatives: int  # among the test texts
    negative_recall: float
    collapsed: bool
    tags: dict[str, str]
    gate: GateSettings
    dictionary_auc: float | None = None  # how the test labels agree with a sentiment dictionary


class Difference(BaseModel):
    """Two MCCs on the same rows, and the paired interval of the candidate's gain."""

    candidate: float
    champion: float
    low: float
    high: float

    @property
    def gain(self) -> float:
        return self.candidate - self.champion

    def __str__(self) -> str:
        return f"{self.gain:+.3f} ({self.low:+.3f} to {self.high:+.3f})"


class Slice(BaseModel):
    name: str
    texts: int
    negatives: int
    difference: Difference | None = None  # None if it is too thin to judge


class Champion(BaseModel):
    """The champion on the candidate's test rows. Without a `difference`, `obstacle` says why."""

    version: int
    recorded: Standing | None = None
    difference: Difference | None = None
    slices: list[Slice] = []
    obstacle: str = ""
    is_example: bool = False  # trained on synthetic reviews, and so no rival to a real model


class Baseline(BaseModel):
    method: MethodName
    run_id: str
    metrics: Metrics
    plain_metrics: Metrics


class Assessment(Record):
    balanced: MixResult
    natural: MixResult
    plain_metrics: Metrics = {}  # as the papers measure: the likeliest class, uncalibrated
    precision_recall: list[tuple[float, float]]  # (recall, precision) of the negative class
    mistakes: list[Mistake]
    champion: Champion | None = None
    baselines: list[Baseline] = []

    @property
    def metrics(self) -> Metrics:
        return {"balanced": self.balanced.scores, "natural": self.natural.scores}

    @property
    def named_metrics(self) -> dict[str, float]:
        return {
            f"{prefix}_{mix}_{name}": value
            for prefix, metrics in (("test", self.metrics), ("test_plain", self.plain_metrics))
            for mix, scores in metrics.items()
            for name, value in scores.items()
        }


class Outcome(Record):
    """How a run ended."""

    run_id: str
    model_name: str
    model_version: int
    promoted: bool
    gate: list[Check]
    rival: int | None = None  # the champion that it was judged against
    slices: list[Slice] = []
    metrics: Metrics
    intervals: dict[str, dict[str, tuple[float, float]]]
    fmix: FMixSettings
    method: MethodName = "f_mixbert"
    plain_metrics: Metrics = {}
    baselines: list[Baseline] = []
    search: Search | None = None
