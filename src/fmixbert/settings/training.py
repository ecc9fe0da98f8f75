"""Settings for choosing the training rows, the network, and how it is trained."""

from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from fmixbert.settings.fields import Alpha, Names, Operational, Portion, Ratio, Section, Share

MethodName = Literal[
    "bert",
    "bert_bt",
    "mixbert",
    "f_mixbert",
    "f_mixbert_plus",
    "albert",
    "f_mixalbert",
    "bert_focal",
    "mixmatchnl",
    "textcnn",
    "lstm",
    "bilstm",
]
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
Auto = Literal["auto"]
Value = TypeVar("Value")
BelowOne = Annotated[float, Field(ge=0, lt=1)]

FIRST_PAPER: list[MethodName] = ["bert", "bert_bt", "mixbert", "f_mixbert"]
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def unless_auto(setting: Value | Auto, own: Value) -> Value:
    """Return the setting, or the method's own value if the setting is `auto`."""
    return own if setting == "auto" else setting


class LanguageDefaults(Section):
    model: str
    """The translator."""
    pivots: Names
    """The pivot languages."""


class TranslateSettings(Section):
    model: str | None = None
    """The translator: a hub name or a folder, in which `{source}` and `{target}` are filled in."""
    pivots: Names = []
    """The pivot languages; `en-ru-en` is one pivot with three stops."""
    by_language: dict[str, LanguageDefaults] = {
        "en": LanguageDefaults(model="google/flan-t5-base", pivots=["de", "fr"])
    }
    """The translator and pivots for each language, unless the two settings above name others."""
    max_words: NonNegativeInt | Auto | None = "auto"
    """How many words to translate; `auto` is 3,000 for a paper's method, none for the default."""
    beams: PositiveInt = 1
    """The beam width."""
    cache: Annotated[str | None, Operational] = None
    """A folder or `s3://` prefix for finished translations, in place of the home folder's."""

    @property
    def word_budget(self) -> int | None:
        return 3000 if self.max_words == "auto" else self.max_words

    @property
    def is_asked_for(self) -> bool:
        return self.affecting() != TranslateSettings().affecting()


class SplitSettings(Section):
    ratio: Ratio | None = None
    """Labels of the commonest class for each label of a rarer one: `40` or `1:40`."""
    labels: PositiveInt | None = None
    """The number of training labels in all."""
    share: Portion | None = None
    """The share of the training labels to use: `2%` or `0.02`."""
    majority_labels: PositiveInt | Auto | None = "auto"
    """Without those three, a cap on the commonest class's labels; `auto` is the method's own."""
    unlabelled: NonNegativeInt | None = 4000
    """The most texts in the unlabelled pool."""
    holdout_per_class: PositiveInt | None = 5000
    """The most validation texts of each class, and the most test texts."""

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
    """The pretrained encoder: a hub name, `NAME@revision` or a folder."""
    by_language: dict[str, str] = {
        "en": "sentence-transformers/all-MiniLM-L6-v2",
        "other": MULTILINGUAL_MINILM,
    }
    """The encoder for each language and for `other`, unless `model.encoder` names one."""
    off_the_shelf: str | None = "nlptown/bert-base-multilingual-uncased-sentiment"
    """A sentiment model: the default method starts from it, and the report compares with it."""
    off_the_shelf_languages: Names = ["de", "en", "es", "fr", "it", "nl"]
    """The languages that `model.off_the_shelf` was trained on."""
    albert: str | None = None
    """The encoder of the ALBERT methods; albert-base-v2 for English."""
    max_length: Annotated[int, Field(ge=8)] = 128
    """The most tokens of a text that the network reads. A longer text loses its middle."""
    int8: bool | Auto = "auto"
    """Use 8-bit linear layers on a CPU, if they agree with float; `auto` for F_MixBERT+ only."""


class TrainSettings(Section):
    epochs: PositiveFloat | Auto = "auto"
    """Passes over the training rows; `auto` is the method's own number."""
    min_steps: PositiveInt = 1
    """The fewest steps that the epochs may come to."""
    max_steps: PositiveInt | Auto | None = "auto"
    """The most steps of the model that is kept; `auto` is the method's own number."""
    teacher_max_steps: PositiveInt | None = 150
    """The most steps of a fine-tuned teacher, or batches that a pretrained one pseudo-labels."""
    batch_size: PositiveInt = 32
    """Labelled texts in a step."""
    unlabelled_batch_size: PositiveInt = 16
    """Unlabelled texts in a step."""
    learning_rate: PositiveFloat | Auto = "auto"
    """AdamW's peak learning rate for the encoder; `auto` is the method's own."""
    teacher_learning_rate: PositiveFloat | None = None
    """The teacher's learning rate, if it differs from the student's."""
    head_learning_rate: PositiveFloat | Auto = "auto"
    """The learning rate of the last linear layer; `auto` is the method's own."""
    word_learning_rate: PositiveFloat = 3e-3
    """The learning rate of TextCNN and the LSTMs."""
    weight_decay: NonNegativeFloat = 0.01
    """AdamW's weight decay."""
    warmup: Share = 0.1
    """The share of the steps over which the learning rate rises, before it falls to zero."""
    dropout: BelowOne = 0.0
    """The encoder's dropout. It about doubles the time of a step on a CPU."""
    freeze_embeddings: bool = True
    """Leave the embedding matrix as it is."""
    start_from_teacher: bool = True
    """Start F_MixBERT's student from the teacher's weights, and not from the pretrained ones."""
    checks: PositiveInt = 2
    """How many times to validate. The weights with the best validation AUC are kept."""
    check_rows_per_class: PositiveInt = 400
    """The most texts of each class in one validation."""
    checkpoint_seconds: Annotated[NonNegativeFloat, Operational] = 60
    """The time between checkpoints."""
    processes: Annotated[Annotated[int, Field(ge=1, le=64)] | None, Operational] = None
    """How many processes train in parallel; without it, one for each GPU that the job can fill."""
    precision: Literal["auto", "fp32"] = "auto"
    """`auto` computes in bf16 where the hardware has it; `fp32` never does, also in scoring."""


class MixingSettings(Section):
    """What both papers' methods have in common, at the first paper's values."""

    focal_alpha: Alpha | None = None
    """The focal weight of a rare class, against 1 minus it; without it, inverse frequency."""
    focal_gamma: NonNegativeFloat = 2.0
    """The focal loss's exponent."""
    temperature_start: PositiveFloat = 0.5
    """The temperature T that sharpens pseudo-labels, at the first step."""
    temperature_end: PositiveFloat = 0.9
    """T at the last step."""
    unlabelled_weight: NonNegativeFloat = 1.0
    """The weight of the loss on pseudo-labels."""
    unlabelled_ramp: Share = 0.3
    """The share of the steps over which that weight rises from zero."""
    mix_beta: PositiveFloat = 0.75
    """The parameter of the Beta distribution that mixup draws its weights from."""

    def unlabelled_weight_at(self, progress: float) -> float:
        ramp = self.unlabelled_ramp
        return self.unlabelled_weight * (progress / ramp if progress < ramp else 1)


class FMixSettings(MixingSettings):
    original_view_weight: PositiveFloat = 1.0
    """A text's weight in its pseudo-label, where each of its back-translations has 1."""
    mix_depth: BelowOne = 10 / 12
    """The share of the blocks that run before hidden states are mixed."""
    pairing: Literal["same_class", "random", "none"] = "same_class"
    """Where a text's mixup partner comes from; `none` turns mixing off."""


class PlusSettings(Section):
    from_off_the_shelf: bool | Auto = "auto"
    """Start from `model.off_the_shelf` in its languages; `auto` unless you name an encoder."""
    embedder: str | None = "intfloat/e5-small-v2"
    """A frozen sentence encoder that is blended with `model.off_the_shelf`, for English."""
    embedder_prefix: str = "query: "
    """What that encoder expects before each text."""
    frozen_depth: BelowOne | Auto = "auto"
    """The share of the blocks that is not trained; `auto` is 5/6 of a sentiment model, else 1/2."""
    network_share: Portion | Auto = "auto"
    """The share of the reviews that the network reads; a linear model answers the easier rest."""


class MixMatchSettings(MixingSettings):
    focal_alpha: Alpha | None = 0.75
    """The focal weight of each rare class; the commonest has 1 minus it."""
    mix_beta: PositiveFloat = 16.0
    """The Beta parameter for mixing across the batch."""
    own_view_beta: PositiveFloat = 0.8
    """The Beta parameter for mixing a labelled text with its own back-translation."""
    guess_loss: Literal["brier", "focal"] = "brier"
    """The loss on pseudo-labels."""


class DecisionSettings(Section):
    negative_recall_floor: Share = 0.7
    """The share of the complaints that the model's threshold must be expected to find."""
