"""From the tally of a scored batch to what `monitor` reports."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from fmixbert.monitoring.counts import Share, has_both_classes
from fmixbert.monitoring.drift import Drift, check_fit
from fmixbert.monitoring.groups import Estimator, Group, counts_of, size
from fmixbert.monitoring.reference import Reference
from fmixbert.monitoring.tally import IS_COMPLAINT, IS_HIDDEN, IS_RATED, Tally
from fmixbert.monitoring.themes import Theme, find_themes
from fmixbert.monitoring.vocabulary import count_languages


class Review(BaseModel):
    text: str
    p_negative: float
    label: str | None
    stars: float | None  # None if it is unrated, or has only a label
    id: str | None


class Findings(BaseModel):
    """The keys of `monitor --json`."""

    model: str = ""
    rows: int  # with text
    skipped: int = 0  # without text
    rated: int
    flagged: int
    seen_in_training: int | None  # None if the model does not record its texts
    negative_share: Share
    errors_known: bool  # whether the estimate could be corrected for the model's errors
    training_share: float | None
    slices: list[Group]
    periods: list[Group]
    drift: Drift
    themes: list[Theme]
    surest: list[Review]
    hidden: list[Review]
    hidden_rows: int
    report: str = ""
    to_label: str = ""
    run_id: str = ""

    @property
    def count_in_words(self) -> str:
        share = self.negative_share
        if self.rated == self.rows:
            basis = "by their ratings"
        elif self.errors_known:
            basis = "allowing for the model's errors"
        else:
            basis = "but this is a guess, as the model's errors on such reviews are unknown"
        return f"Complaints: {share.in_words(self.rows)}, or {share.estimate:.1%}, {basis}."


class ClusterFindings(Findings):
    """The findings of the monitor pipeline, whose files are at s3:// addresses."""

    predictions: str

    def without_reviews(self) -> Self:
        """Return a copy that quotes no review, and so may go into a log."""
        themes = [theme.model_copy(update={"examples": []}) for theme in self.themes]
        return self.model_copy(update={"themes": themes, "surest": [], "hidden": []})


def check_batch(tally: Tally, reference: Reference) -> tuple[Drift, Estimator]:
    """Check for drift, and choose the measure of the model's errors that suits the batch.

    Drift and accuracy are judged on distinct texts that the model was not fitted on, as its own
    test was.
    """
    # Corrections are made where the model is unsure or disagrees, so they overstate its errors.
    sample = tally.counts.with_columns(label=pl.when(~pl.col("corrected")).then("label"))
    languages, new = count_languages(tally.any_texts["text"]), sample.filter("is_new", "is_first")
    drift = check_fit(languages, tally.new_texts["text"], counts_of(new), reference)
    rated = counts_of(sample.filter(pl.col("is_new") | pl.col("is_frequent")))
    # The model's test says nothing of another language, and after other drift less than ratings do.
    if drift.is_in("language") or (drift.detected and has_both_classes(rated)):
        return drift, Estimator(rated)
    return drift, Estimator(rated + np.array(reference.rows), by_flag=not reference.has_scores)


def analyse(
    tally: Tally, reference: Reference, knows_its_texts: bool, spellings: Mapping[str, str]
) -> Findings:
    """Return what a whole batch's tally shows.

    `knows_its_texts` says whether the model kept the keys of its training texts. `spellings` has
    each slice's value as the export writes it.
    """
    drift, estimator = check_batch(tally, reference)
    counts = tally.counts
    return Findings(
        rows=size(counts),
        rated=size(counts.filter(IS_RATED)),
        flagged=size(counts.filter("flagged")),
        seen_in_training=size(counts.filter(~pl.col("is_new"))) if knows_its_texts else None,
        negative_share=estimator.share(counts),
        errors_known=has_both_classes(estimator.errors),
        training_share=reference.negative_share,
        slices=estimator.slices(tally.slices, reference.slices, spellings),
        periods=estimator.periods(counts),
        drift=drift,
        themes=_themes(tally),
        surest=_reviews(tally.surest),
        hidden=_reviews(tally.hidden),
        hidden_rows=size(counts.filter(IS_HIDDEN)),
    )


def _themes(tally: Tally) -> list[Theme]:
    """Find the themes in the sample of complaints, and scale their sizes up to the batch."""
    scale = size(tally.counts.filter(IS_COMPLAINT)) / max(tally.complaints.height, 1)
    return [
        theme.model_copy(update={"rows": round(scale * theme.rows)})
        for theme in find_themes(tally.complaints["text"], tally.others["text"])
    ]


def _reviews(rows: pl.DataFrame) -> list[Review]:
    listed = rows.with_columns(stars=pl.when(IS_RATED, ~pl.col("is_polarity")).then("stars"))
    return [Review(**row) for row in listed.select(*Review.model_fields).iter_rows(named=True)]
