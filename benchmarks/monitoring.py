"""How well `monitor` counts complaints, notices drift and chooses reviews to label.

    python -m benchmarks.monitoring DATA CACHE

A model is trained on one half of each export, and scores the other half once. Batches are then
drawn from those scores, which are kept in the folder CACHE.
"""

import argparse
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

import fmixbert
from benchmarks.timing import print_header, print_row
from fmixbert.data.corpus import distinct_reviews
from fmixbert.data.export import read_export
from fmixbert.monitoring.counts import count
from fmixbert.monitoring.drift import check_fit
from fmixbert.monitoring.findings import check_batch
from fmixbert.monitoring.groups import Estimator
from fmixbert.monitoring.parts import marked
from fmixbert.monitoring.reference import Reference, reference_from_test_rows, save_reference
from fmixbert.monitoring.tally import Tally, choose_to_label
from fmixbert.monitoring.vocabulary import count_languages
from fmixbert.settings.data import DataSettings

CLASSES = ["negative", "positive"]
SPANISH = {"text": ["text"], "rating": "review_rating", "slices": ["restaurant_name"]}
KOREAN = {"text": ["COMMENT"], "rating": "STAR", "slices": ["APP_NAME"]}
# With a date, the model is trained on the earlier half. Otherwise the halves are random.
EXPORTS = {
    "clothing": (
        "clothing.csv.zip",
        {"text": ["Review Text"], "rating": "Rating", "slices": ["Class Name"]},
    ),
    "chrome": ("chrome.csv", {"text": ["Text"], "rating": "Star"}),
    "flipkart": ("flipkart.csv.zip", {"text": ["Summary"], "rating": "Rate"}),
    "shopping_zh": ("shopping_zh.csv.gz", {"text": ["review"], "label": "label"}),
    "restaurants_es": ("restaurants_es.csv.gz", SPANISH),
    "apps_ko": ("apps_ko.csv.gz", KOREAN),
    "restaurants_es, later": ("restaurants_es.csv.gz", SPANISH | {"date": "review_date"}),
    "apps_ko, later": ("apps_ko.csv.gz", KOREAN | {"date": "DATE"}),
}
# The others get a logistic regression, which takes seconds.
WITH_THE_DEFAULT = ["chrome"]
REFERENCES, BATCHES = 20, 10
IS_NEGATIVE = pl.col("label") == "negative"
HIDDEN = pl.lit(None, pl.String).alias("label")


def features(texts: pl.Series) -> TfidfVectorizer:
    vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
    return vectoriser.set_params(min_df=2).fit(texts)


def scored_export(name: str, data: Path, cache: Path) -> pl.DataFrame:
    """Return rated rows. The model is trained on the half that is not `is_fresh`."""
    if (file := cache / f"{name}.parquet").exists():
        return pl.read_parquet(file)
    source, columns = EXPORTS[name]
    rows = read_export(str(data / source), DataSettings(**columns)).usable.drop_nulls("label")
    rows = rows.sample(fraction=1, shuffle=True, seed=0).head(20_000)
    rows = rows.sort("date", maintain_order=True)
    rows = rows.with_columns(is_fresh=pl.int_range(pl.len()) >= pl.len() / 2)
    training = rows.filter(~pl.col("is_fresh"))
    texts = rows.filter(pl.col("is_fresh") | (pl.len().over("key") > 1))["text"].unique()
    if name in WITH_THE_DEFAULT:
        fmixbert.train(training.select("text", "stars"), set={"name": name})
        scores = fmixbert.load(1, name).predict(texts)["p_negative"].to_numpy()
    else:
        vectoriser = features(training["text"])
        model = LogisticRegression(C=3, solver="liblinear")
        model.fit(vectoriser.transform(training["text"]), training["label"])
        scores = model.predict_proba(vectoriser.transform(texts))[:, 0]
    scored = pl.DataFrame({"text": texts, "p_negative": scores}).drop_nans()
    rows = rows.join(scored, on="text", how="left", maintain_order="left")
    rows = rows.with_columns(flagged=pl.col("p_negative") >= 0.5)
    rows.write_parquet(file)
    return rows


class StoredScores:
    """Answers as the model did, without running it again."""

    classes = CLASSES

    def __init__(self, rows: pl.DataFrame) -> None:
        self.scores = dict(rows.select("text", pl.col("p_negative").fill_null(0.5)).iter_rows())

    def log_probabilities(self, texts: list[str]) -> np.ndarray:
        return np.log([[self.scores[text], 1 - self.scores[text]] for text in texts])

    def answers(self, log_probabilities: np.ndarray) -> np.ndarray:
        return log_probabilities.argmax(1)


@dataclass
class Trial:
    """A model's reference, from test rows drawn anew, and the fresh rows that remain."""

    reference: Reference
    older: Reference  # as a version without a stored reference gets it
    fresh: pl.DataFrame
    trained_on: pl.Series


def trials(rows: pl.DataFrame) -> list[Trial]:
    """Draw test sets of the usual size, from the earliest fresh rows if they have dates."""
    corpus = distinct_reviews(rows.filter(~pl.col("is_fresh")), CLASSES)
    fresh, scorer = rows.filter("is_fresh").drop_nulls("p_negative"), StoredScores(rows)
    unseen = fresh.join(corpus, on="key", how="anti")
    if rows["date"].count():
        unseen = unseen.head(corpus.height // 5)
    unseen = distinct_reviews(unseen, CLASSES).drop_nulls("label")
    found = []
    for seed in range(REFERENCES):
        tested = unseen.sample(corpus.height // 10, seed=seed)
        scores = scorer.log_probabilities(tested["text"])
        held_out = tested.with_columns(log_probabilities=pl.Series(scores))
        with tempfile.TemporaryDirectory() as folder:
            save_reference(SimpleNamespace(reviews=corpus), scorer, held_out, Path(folder))
            reference = Reference.load(Path(folder))
        answered = tested.with_columns(label=(~IS_NEGATIVE).cast(int), answer=scores.argmax(1))
        remaining = fresh.join(tested, on="key", how="anti")
        found.append(Trial(reference, reference_from_test_rows(answered), remaining, corpus["key"]))
    return found


def draw(rows: pl.DataFrame, size: int, factor: float, random: np.random.Generator) -> pl.DataFrame:
    """Draw a batch whose share of complaints is `factor` times the rows', and at most 90%."""
    is_negative = rows.select(IS_NEGATIVE).to_series().to_numpy()
    share = min(is_negative.mean() * factor, 0.9)
    weights = np.where(is_negative, share / is_negative.sum(), (1 - share) / (~is_negative).sum())
    return rows[random.choice(rows.height, size, p=weights)]


def tally_of(batch: pl.DataFrame, trained_on: pl.Series | None = None) -> Tally:
    return Tally.of(*marked([batch], trained_on))


def estimator_of(reference: Reference) -> Estimator:
    return Estimator(np.array(reference.rows), by_flag=not reference.has_scores)


def estimate(batch: pl.DataFrame, reference: Reference) -> list[float]:
    """Hide the ratings. Return whether the interval holds the truth, and three distances."""
    truth = batch.select(IS_NEGATIVE.mean()).item()
    share = estimator_of(reference).share(batch.with_columns(HIDDEN, rows=1))
    errors = abs(share.estimate - truth), abs(batch["flagged"].mean() - truth)
    return [share.low - 1e-9 <= truth <= share.high + 1e-9, (share.high - share.low) / 2, *errors]


def coverage(name: str, own: list[Trial]) -> None:
    random = np.random.default_rng(0)
    # [share, size, trial, current or older model, measure]
    measured = np.array(
        [
            [
                [
                    [estimate(batch, trial.reference), estimate(batch, trial.older)]
                    for trial in own
                    for batch in (draw(trial.fresh, size, factor, random) for _ in range(BATCHES))
                ]
                for size in (30, 300, 3000)
            ]
            for factor in (1, 0.5, 3)
        ]
    )
    covered, older = measured[..., 0].mean(2).transpose(2, 0, 1)
    points = "±{:.1f}; {:.1f} against {:.1f}".format(*100 * measured[:, -1, :, 0, 1:].mean((0, 1)))
    print_row(name, *map(percentages, covered), percentages(older.mean(0)), points)


def slices(name: str, own: list[Trial]) -> None:
    """With ratings hidden: coverage, false alarms, and finding a tripling in the largest slice."""
    random, covered, false_alarms, found = np.random.default_rng(0), [], [], []
    for trial in own:
        rows = trial.fresh.with_columns(name=pl.col("slices").list.first())
        parts = sorted(rows.partition_by("name"), key=len)
        covered += [estimate(part, trial.reference)[0] for part in parts if part.height >= 30]
        tripled = pl.concat([*parts[:-1], draw(parts[-1], parts[-1].height, 3, random)])
        usual, changed = (
            estimator_of(trial.reference).slices(
                tally_of(one.with_columns(HIDDEN)).slices, trial.reference.slices, {}
            )
            for one in (rows, tripled)
        )
        false_alarms.append(any(group.worse for group in usual))
        found.append(max(changed, key=lambda group: group.rows).worse)
    print_row(name, *(f"{np.mean(one):.0%}" for one in (covered, false_alarms, found)))


def drift(name: str, everything: dict[str, list[Trial]]) -> None:
    random, own = np.random.default_rng(0), everything[name]
    false_alarms = [
        np.mean(
            [
                check_batch(tally_of(batch, trial.trained_on), trial.reference)[0].detected
                for trial in own
                for batch in (draw(trial.fresh, size, times, random) for times in (1, 1, 0.5, 3))
            ]
        )
        for size in (10, 30, 300, 3000)
    ]

    def rate_on(rows: pl.DataFrame, size: int) -> float:
        """This model has not scored the other export, so only its words can raise an alarm."""
        batches = [draw(rows, size, 1, random)["text"].unique() for _ in own]
        return np.mean(
            [
                check_fit(count_languages(texts), texts, count([], [], []), one.reference).detected
                for texts, one in zip(batches, own, strict=True)
            ]
        )

    others = [
        "" if name.startswith(other) else percentages([rate_on(first.fresh, n) for n in (30, 300)])
        for other, (first, *_) in everything.items()
        if "later" not in other
    ]
    print_row(name, percentages(false_alarms), *others)


def labelling(name: str, rows: pl.DataFrame, known: int = 300, seeds: int = 30) -> None:
    """Add 100 labels to a linear model's, from the list or at random, and compare the gains."""
    rows = rows.unique("key", maintain_order=True).head(6000).with_row_index("at")
    vectors = features(rows["text"]).transform(rows["text"])
    labels = rows.select(IS_NEGATIVE).to_series().to_numpy()

    def scores(training: np.ndarray, scored: np.ndarray) -> np.ndarray:
        model = LogisticRegression(C=10, solver="liblinear")
        return model.fit(vectors[training], labels[training]).predict_proba(vectors[scored])[:, 1]

    gains = []
    for seed in range(seeds):
        order = np.random.default_rng(seed).permutation(rows.height)
        first, pool, test = np.split(order, [known, (rows.height + known) // 2])
        batch = rows[pool].with_columns(HIDDEN, p_negative=scores(first, pool))
        listed = choose_to_label(*marked([batch], None))["at"].to_numpy()
        before, *after = (
            average_precision_score(labels[test], scores(np.r_[first, more], test))
            for more in (pool[:0], listed, pool[: len(listed)])
        )
        gains.append(np.subtract(after, before))
    lead = np.array(gains) @ [1, -1]
    margin = 2 * lead.std(ddof=1) / np.sqrt(seeds)
    means = (f"{gain:+.3f}" for gain in np.mean(gains, axis=0))
    print_row(name, *means, f"{lead.mean():+.3f} ± {margin:.3f}")


def percentages(shares: list[float]) -> str:
    return " / ".join(f"{share:.0%}" for share in shares)


if __name__ == "__main__":
    parts = ["coverage", "slices", "drift", "labelling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    os.environ["FMIXBERT_HOME"] = str(arguments.cache / "home")
    exports = {name: scored_export(name, arguments.data, arguments.cache) for name in EXPORTS}
    shops = [name for name in EXPORTS if "later" not in name]
    if "labelling" in arguments.only:
        print_header("gain in average precision", "listed", "random", "lead")
        for name in shops:
            labelling(name, exports[name])
    drawn = {name: trials(rows) for name, rows in exports.items()}
    if "coverage" in arguments.only:
        titles = "usual share", "halved", "tripled", "older model"
        points = "at 3,000, in points: interval; error against the flags'"
        print_header("coverage at 30 / 300 / 3,000 rows", *titles, points)
        for name, own in drawn.items():
            coverage(name, own)
    if "slices" in arguments.only:
        print_header("slices", "coverage", "any called worse", "tripled one called worse")
        for name in (one for one, (_, columns) in EXPORTS.items() if "slices" in columns):
            slices(name, drawn[name])
    if "drift" in arguments.only:
        print_header("model", "false alarms at 10 / 30 / 300 / 3,000 rows", *shops)
        for name in EXPORTS:
            drift(name, drawn)
