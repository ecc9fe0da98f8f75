"""The languages and the vocabulary of a set of reviews."""

from collections import Counter
from typing import Self

import polars as pl
from pydantic import BaseModel

from fmixbert.labels.words import split_words

LANGUAGE_SAMPLE = 1000
_MIN_LEAD = 5  # in log-likelihood. Under it, as on most one-word reviews, the language is unclear.
_COVERAGE = 0.85  # The vocabulary is the commonest words that make up this much of the text.
_MIN_REVIEWS_OF_A_WORD = 3
VOCABULARY_SAMPLE = 20_000
CHARACTERS_READ = 2000  # of each text


class Moments(BaseModel):
    """Sums that give a mean and its variance."""

    count: int = 0
    total: float = 0
    squares: float = 0

    @classmethod
    def of(cls, values: pl.Series) -> Self:
        return cls(count=values.count(), total=values.sum(), squares=(values**2).sum())

    @property
    def mean(self) -> float:
        return self.total / max(self.count, 1)

    @property
    def variance(self) -> float:
        return max(self.squares / max(self.count, 1) - self.mean**2, 0)


def count_languages(texts: pl.Series) -> dict[str, int]:
    """Count a sample of the texts by language, commonest first. Unclear ones are left out."""
    import py3langid

    sample = texts.sample(min(len(texts), LANGUAGE_SAMPLE), seed=0)
    rankings = (py3langid.rank(text[:300].lower())[:2] for text in sample)
    found = Counter(best for (best, first), (_, second) in rankings if first - second > _MIN_LEAD)
    del found["zxx"]  # ISO 639's code for "no language"
    return dict(found.most_common())


def tokens_of(texts: pl.Series, language: str) -> pl.Series:
    """Return each text as a list of lower-case words and punctuation marks."""
    if language == "ja":  # It has no spaces, but most words begin where the script changes.
        texts = texts.str.replace_all(r"\p{Han}+|[\p{Katakana}ー]+", " $0 ")
    if language == "ko":  # Case particles would make several words of each noun.
        texts = texts.str.replace_all(r"(\p{Hangul}{2})[이가은는을를에]\b", "$1")
    return split_words(texts.str.slice(0, CHARACTERS_READ), language).alias("word")


def words_of(texts: pl.Series, language: str) -> pl.Series:
    """Return the distinct words of each of the first texts."""
    tokens = tokens_of(texts.head(VOCABULARY_SAMPLE), language)
    return tokens.list.filter(pl.element().str.contains(r"\p{L}")).list.unique()


def common_words(words: pl.Series) -> list[str]:
    """Return the commonest words, which cover most of the text."""
    counts = words.explode(empty_as_null=False).value_counts()
    reviews = pl.col("count")
    return (
        counts.sort("count", "word", descending=True)
        .filter(reviews.cum_sum() <= _COVERAGE * reviews.sum(), reviews >= _MIN_REVIEWS_OF_A_WORD)
        .get_column("word")
        .to_list()
    )


def unfamiliar_words(words: pl.Series, vocabulary: list[str]) -> pl.Series:
    return words.list.filter(~pl.element().is_in(pl.Series(vocabulary, dtype=pl.String).implode()))


def unfamiliar_share(words: pl.Series, vocabulary: list[str]) -> Moments:
    """Summarise the share of each review's words that lie outside the vocabulary."""
    words = words.filter(words.list.len() > 0)
    return Moments.of(unfamiliar_words(words, vocabulary).list.len() / words.list.len())
