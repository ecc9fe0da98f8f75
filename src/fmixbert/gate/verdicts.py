"""What the gate records of a candidate and the champion, and how a run ended."""

from typing import Literal

from pydantic import AliasChoices, BaseModel, Field

from fmixbert.core.lineage import Check
from fmixbert.core.links import Links
from fmixbert.core.records import Record
from fmixbert.evaluation.records import Baseline, Metrics, OffTheShelf
from fmixbert.evaluation.trials import Search
from fmixbert.settings.gate import GateSettings
from fmixbert.settings.training import FMixSettings, MethodName


class Measurement(BaseModel):
    """A version's test MCC, and the class shares and size of the export that it came from."""

    mcc: float
    shares: list[float]
    rows: int


class Candidate(Record):
    """What the gate's rules read of a version. Format 1 has the second of each pair of names."""

    format: Literal[1, 2] = 2  # type: ignore[assignment]
    # None for a pretrained model that was registered without ratings to measure it on.
    measured: Measurement | None = Field(
        None, validation_alias=AliasChoices("measured", "standing")
    )
    negatives: int = 0  # among the test texts
    negative_recall: float = 0
    collapsed: bool = False
    tags: dict[str, str]
    gate: GateSettings
    text_columns: list[str] = []
    # How well a dictionary or a pretrained sentiment model ranks the test labels.
    direction_auc: float | None = Field(
        None, validation_alias=AliasChoices("direction_auc", "dictionary_auc")
    )


class Difference(BaseModel):
    """Two MCCs on the same reviews, and the paired interval of the candidate's gain."""

    candidate: float
    champion: float
    low: float
    high: float
    texts: int = 0
    champion_error: float = 0  # the standard error of the champion's own MCC

    @property
    def gain(self) -> float:
        return self.candidate - self.champion

    def __str__(self) -> str:
        return f"{self.gain:+.3f} ({self.low:+.3f} to {self.high:+.3f})"


class Slice(BaseModel):
    name: str
    texts: int
    negatives: int
    difference: Difference | None = None  # None if it has too few reviews to judge


class Champion(BaseModel):
    """The champion beside the candidate, on reviews that neither trained on.

    A comparison is None if too few such reviews are left for it.
    """

    version: int
    obstacle: str = ""  # why the two cannot be compared, which refuses the candidate
    gives_way: str = ""  # why any sound candidate may replace it
    recorded: Measurement | None = None
    difference: Difference | None = None  # on the candidate's test reviews
    slices: list[Slice] = []
    anchor: Difference | None = None  # on the champion's stored test reviews
    length_factor: float = 1  # the candidate's mean words a review, over the champion's
    texts_altered: bool = False  # whether the champion's reviews came back in another form
    columns_changed: bool = False  # whether a text column was added or dropped
    reference: int | None = None  # an earlier champion that none since has clearly beaten
    against_reference: Difference | None = None


class Comparison(Record):
    """The champion as the evaluate step found it, if there was one."""

    champion: Champion | None


class Verdict(BaseModel):
    """The result of each of the gate's rules, and one sentence on what decided."""

    rules: list[Check]
    sentence: str

    @property
    def passed(self) -> bool:
        return all(rule.passed for rule in self.rules)


class Outcome(Record):
    """How a run ended. An unmeasured model has no `metrics` and no `intervals`."""

    run_id: str
    model_name: str
    model_version: int
    promoted: bool
    verdict: str = ""  # one plain sentence: what decided it, with both models' figures
    threshold: float | None = None  # the `p_negative` from which a review is flagged
    in_words: str = ""  # recall and precision at that threshold
    auc: float | None = None
    cross_validated: bool = False
    off_the_shelf: OffTheShelf | None = None
    gate: list[Check]
    rival: int | None = None  # the champion that it was judged against
    champion: Champion | None = None
    slices: list[Slice] = []
    metrics: Metrics
    intervals: dict[str, dict[str, tuple[float, float]]]
    fmix: FMixSettings
    method: MethodName
    title: str = ""  # the method's
    plain_metrics: Metrics = {}
    baselines: list[Baseline] = []
    search: Search | None = None


class PublishedOutcome(Links, Outcome):
    """How a run ended, as its last task tells a waiting command."""
