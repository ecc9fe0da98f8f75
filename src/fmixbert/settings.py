"""Every setting of a run, as one typed object. The defaults are the `quick` preset."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from fmixbert.methods import FIRST_PAPER, METHODS, MethodName


def _listed(value: object) -> object:
    """A list may be typed as 1,10,40."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value if isinstance(value, list) else [value]


def _fraction(value: object) -> object:
    if isinstance(value, str) and value.strip().endswith("%"):
        return round(float(value.strip().removesuffix("%")) / 100, 12)
    if isinstance(value, str | int | float) and float(value) > 1:
        raise ValueError(f"a share is a fraction or has a percent sign, as in {value}%")
    return value


ClassName = Literal["negative", "neutral", "positive"]
FilterRule = Literal["confident", "dictionary", "both", "none"]
Share = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[list[str], BeforeValidator(lambda one: one if isinstance(one, list) else [one])]
Ratio = Annotated[float, Field(ge=1), BeforeValidator(lambda one: str(one).removeprefix("1:"))]
Portion = Annotated[float, Field(gt=0, le=1), BeforeValidator(_fraction)]
Alpha = Annotated[float, Field(gt=0, lt=1)]
Method = Annotated[MethodName, BeforeValidator(lambda one: str(one).lower().replace("-", "_"))]
Tunable = Literal[
    "focal_alpha",
    "focal_gamma",
    "temperature_start",
    "mix_beta",
    "unlabelled_weight",
    "mix_depth",
    "learning_rate",
]
Item = TypeVar("Item")
Several = Annotated[
    list[Item], BeforeValidator(_listed), AfterValidator(lambda items: [*dict.fromkeys(items)])
]

# What has no effect on a run's model, beyond rounding.
NOT_IN_THE_MODEL: dict[str, Any] = {
    "gate": True,
    "study": True,
    "train": {"processes", "checkpoint_seconds"},
}
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class DataSettings(Section):
    text: Names = []
    rating: str | None = None
    label: str | None = None
    views: Names = []
    slices: Names = []
    date: str | None = None
    unrated: str | None = None
    classes: Literal[2, 3] = 2
    mapping: dict[str, Annotated[float, Field(ge=1, le=5)] | ClassName | None] = {}
    placeholders: Names = []
    language: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    quoted: bool = True
    max_gigabytes: PositiveFloat = 4
    synthetic: bool = False
    expectations: list[dict[str, Any]] = []

    @property
    def class_names(self) -> list[str]:
        return (
            ["negative", "neutral", "positive"] if self.classes == 3 else ["negative", "positive"]
        )

    @model_validator(mode="after")
    def _one_source_of_labels(self) -> Self:
        if self.rating and self.label:
            raise ValueError("give a rating column or a label column, not both")
        return self


class FilterSettings(Section):
    rule: FilterRule = "confident"
    max_removed: Share = 0.15
    recall: Share = 0.55
    dictionary: str | None = None
    min_word_count: PositiveInt = 5
    distance: PositiveFloat = 1.405
    margin: NonNegativeFloat = 0.6


class Translator(Section):
    model: str
    pivots: Names


class TranslateSettings(Section):
    model: str | None = None
    pivots: Names = []
    by_language: dict[str, Translator] = {
        "en": Translator(model="google/flan-t5-base", pivots=["de", "fr"])
    }
    max_words: NonNegativeInt | Literal["auto"] | None = "auto"
    beams: PositiveInt = 1
    cache: str | None = None

    @property
    def word_budget(self) -> int | None:
        return 3000 if self.max_words == "auto" else self.max_words

    @property
    def is_asked_for(self) -> bool:
        return self != TranslateSettings(cache=self.cache)


class SplitSettings(Section):
    ratio: Ratio | None = None
    labels: PositiveInt | None = None
    share: Portion | None = None
    majority_labels: PositiveInt | None = 4000
    unlabelled: NonNegativeInt | None = 4000
    holdout_per_class: PositiveInt | None = 5000

    @property
    def has_budget(self) -> bool:
        return bool(self.ratio or self.labels or self.share)

    @model_validator(mode="after")
    def _one_volume(self) -> Self:
        if self.labels and self.share:
            raise ValueError("give a number of labels or a share of them, not both")
        return self


class ModelSettings(Section):
    encoder: str | None = None
    by_language: dict[str, str] = {
        "en": "sentence-transformers/all-MiniLM-L6-v2",
        "other": MULTILINGUAL_MINILM,
    }
    albert: str | None = None
    max_length: Annotated[int, Field(ge=8)] = 128
    int8: bool = False


class TrainSettings(Section):
    epochs: PositiveFloat = 8
    min_steps: PositiveInt = 1
    max_steps: PositiveInt | None = 100
    teacher_max_steps: PositiveInt | None = 150
    batch_size: PositiveInt = 32
    unlabelled_batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 1e-4
    teacher_learning_rate: PositiveFloat | None = None
    head_learning_rate: PositiveFloat = 1e-3
    word_learning_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.01
    warmup: Share = 0.1
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    freeze_embeddings: bool = True
    start_from_teacher: bool = True
    checks: PositiveInt = 2
    check_rows_per_class: PositiveInt = 400
    checkpoint_seconds: NonNegativeFloat = 60
    processes: Annotated[int, Field(ge=1, le=64)] | None = None
    precision: Literal["auto", "fp32"] = "auto"

    @property
    def labelled_draws(self) -> int | None:
        """The most labelled texts that the student has steps to read."""
        return self.max_steps and self.max_steps * self.batch_size

    @property
    def pool_draws(self) -> int | None:
        return self.max_steps and self.max_steps * self.unlabelled_batch_size


class MixingSettings(Section):
    """What both papers' methods have in common, at the first paper's values."""

    focal_alpha: Alpha | None = None
    focal_gamma: NonNegativeFloat = 2.0
    temperature_start: PositiveFloat = 0.5
    temperature_end: PositiveFloat = 0.9
    unlabelled_weight: NonNegativeFloat = 1.0
    unlabelled_ramp: Share = 0.3
    mix_beta: PositiveFloat = 0.75

    def unlabelled_weight_at(self, progress: float) -> float:
        ramp = self.unlabelled_ramp
        return self.unlabelled_weight * (progress / ramp if progress < ramp else 1)


class FMixSettings(MixingSettings):
    original_view_weight: PositiveFloat = 1.0
    mix_depth: Annotated[float, Field(ge=0, lt=1)] = 10 / 12
    pairing: Literal["same_class", "random", "none"] = "same_class"


class PlusSettings(Section):
    dictionaries: bool = True
    teacher_rounds: NonNegativeInt = 3
    priming: NonNegativeFloat = 0.2
    rare_epochs: PositiveFloat = 4
    least_steps: PositiveInt = 100
    frozen_depth: Annotated[float, Field(ge=0, lt=1)] = 0.5
    token_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.15
    rate_factor: PositiveFloat = 2


class MixMatchSettings(MixingSettings):
    focal_alpha: Alpha | None = 0.75
    mix_beta: PositiveFloat = 16.0
    own_view_beta: PositiveFloat = 0.8
    guess_loss: Literal["brier", "focal"] = "brier"


class DecisionSettings(Section):
    negative_recall_floor: Share = 0.7


class GateSettings(Section):
    min_mcc: Annotated[float, Field(ge=-1, le=1)] = 0.3
    min_negative_recall: Share = 0.6
    min_dictionary_auc: Share = 0.35
    min_test_negatives: PositiveInt = 20
    min_gain: float = 0
    max_loss: PositiveFloat = 0.03
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.9
    max_slice_loss: NonNegativeFloat = 0.03
    min_slice_texts: PositiveInt = 20
    max_champion_move: PositiveFloat = 0.15
    max_share_factor: Annotated[float, Field(gt=1)] = 2
    min_row_factor: Share = 0.6
    max_row_factor: Annotated[float, Field(ge=1)] = 3
    automatic: bool = True


class TuneSettings(Section):
    trials: Annotated[int, Field(ge=0, le=10_000)] = 0
    also: Several[Tunable] = []
    workers: Annotated[int, Field(ge=1, le=500)] = 2


class StudySettings(Section):
    methods: Annotated[Several[Method], Field(min_length=1)] = FIRST_PAPER
    ratios: Several[Ratio] = []
    shares: Several[Portion] = []
    alphas: Several[Alpha] = []
    seeds: Annotated[int, Field(ge=1, le=100)] = 3
    folds: Literal[1, 5] = 1
    max_labels: PositiveInt | None = 4100
    validation_share: PositiveFloat | None = 1 / 8
    workers: Annotated[int, Field(ge=1, le=500)] = 2

    @model_validator(mode="after")
    def _one_axis(self) -> Self:
        if self.ratios and self.shares:
            raise ValueError("give ratios or shares, not both")
        return self


class Settings(Section):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*$")] = "fmixbert"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    method: Method = "f_mixbert_plus"
    baselines: bool = False
    data: DataSettings = DataSettings()
    filter: FilterSettings = FilterSettings()
    translate: TranslateSettings = TranslateSettings()
    split: SplitSettings = SplitSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    fmix: FMixSettings = FMixSettings()
    plus: PlusSettings = PlusSettings()
    mixmatch: MixMatchSettings = MixMatchSettings()
    decision: DecisionSettings = DecisionSettings()
    gate: GateSettings = GateSettings()
    tune: TuneSettings = TuneSettings()
    study: StudySettings = StudySettings()

    @property
    def baseline_methods(self) -> list[MethodName]:
        """Those of the first paper's four that the run's own method is not."""
        as_bert = {"albert": "bert", "f_mixalbert": "f_mixbert"}.get(self.method, self.method)
        return [name for name in FIRST_PAPER if self.baselines and name != as_bert]

    @property
    def trained_methods(self) -> list[MethodName]:
        return [*self.baseline_methods, self.method]

    def wants_views(self, methods: Collection[MethodName]) -> bool:
        """F_MixBERT+ gains too little from back-translation to wait for it unasked."""
        is_asked = bool(self.data.views) or self.translate.is_asked_for
        return any(METHODS[one].views_of and (is_asked or not METHODS[one].plus) for one in methods)

    def changed(self, values: Mapping[str, object]) -> "Settings":
        """A checked copy with other values, given under dotted names."""
        content = self.model_dump()
        for name, value in values.items():
            section, _, key = name.rpartition(".")
            (content[section] if section else content)[key] = value
        return Settings.model_validate(content)
