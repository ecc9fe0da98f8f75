"""Loading a model into the caller's own process."""

import os
from typing import TYPE_CHECKING

from fmixbert.lookup import finding

if TYPE_CHECKING:
    from fmixbert.model.frames import SentimentModel

ModelReference = str | int | os.PathLike[str]


def load(
    model: ModelReference = "champion", name: str = "fmixbert", threshold: float | None = None
) -> "SentimentModel":
    """Load a version, an alias or a model folder, as in `fmixbert.load().predict(texts)`.

    With `threshold`, a review is flagged when its `p_negative` reaches that value.
    """
    from fmixbert.model.frames import SentimentModel

    with finding(str(model), name) as found:
        return SentimentModel(found.scorer(threshold))
