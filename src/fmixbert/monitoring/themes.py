"""What the complaints are about: groups of them that share distinguishing phrases."""

import warnings
from itertools import pairwise

import numpy as np
import polars as pl
import stopwordsiso
from pydantic import BaseModel
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from fmixbert.monitoring.vocabulary import count_languages, tokens_of

_MAX_THEMES = 6
_COMPLAINTS_A_THEME = 15
_MIN_REVIEWS_OF_A_PHRASE = 3
_MAX_SHARE = 0.15  # A phrase in more of the complaints than this does not tell them apart.
_MIN_LIFT = 1.25  # how many times commoner a phrase must be in complaints than in other reviews
_LEADING_PHRASES = 8
_EXAMPLE_BYTES = 300
_UNSPACED = ("zh", "ja")


class Theme(BaseModel):
    phrases: list[str]
    rows: int
    examples: list[str]


def find_themes(complaints: pl.Series, others: pl.Series) -> list[Theme]:
    """Group the complaints by a non-negative factorisation of their phrases, largest group first.

    Only phrases that are commoner in complaints than in the other reviews count. A complaint
    joins its strongest theme, and none if it has none of that theme's leading phrases.
    """
    distinct = complaints.alias("text").value_counts().sort("text")
    wanted = min(_MAX_THEMES, distinct.height // _COMPLAINTS_A_THEME)
    language = next(iter(count_languages(distinct["text"])), "")
    phrases = _phrases(distinct["text"], language)
    if not wanted or not any(phrases):
        return []
    vectoriser = CountVectorizer(analyzer=list, binary=True)
    present = vectoriser.fit_transform(phrases)
    contrast = _phrases(others.unique(), language)
    inside, outside = (np.ravel(one.sum(0)) for one in (present, vectoriser.transform(contrast)))
    share = inside / distinct.height
    is_telling = (
        (inside >= _MIN_REVIEWS_OF_A_PHRASE)
        & (inside <= max(_MAX_SHARE * distinct.height, _COMPLAINTS_A_THEME))
        & (share >= _MIN_LIFT * outside / max(len(contrast), 1))
    )
    if is_telling.sum() < wanted:
        return []
    names, present = vectoriser.get_feature_names_out()[is_telling], present[:, is_telling]
    model = NMF(wanted, init="nndsvd", random_state=0)
    with warnings.catch_warnings(action="ignore"):  # A fit that is rough, or exact, will do.
        strengths = model.fit_transform(TfidfTransformer().fit_transform(present))
    strongest = (strengths * np.linalg.norm(model.components_, axis=1)).argmax(1)
    themes = []
    for number, weights in enumerate(model.components_):
        is_assigned = strongest == number
        is_shared = np.ravel(present[is_assigned].sum(0)) >= _MIN_REVIEWS_OF_A_PHRASE
        ranked = np.argsort(-weights)
        leading = ranked[is_shared[ranked]][:_LEADING_PHRASES]
        hits = np.ravel(present[:, leading].sum(1))
        group = distinct.with_columns(hits=hits).filter(is_assigned & (hits > 0))
        if group.height >= _MIN_REVIEWS_OF_A_PHRASE:
            themes.append(_theme(group, list(names[leading])))
    return sorted(themes, key=lambda theme: -theme.rows)


def _phrases(texts: pl.Series, language: str) -> list[list[str]]:
    """Return each text's words and its pairs of adjacent words, without any stop word."""
    space = "" if language in _UNSPACED else " "
    stop_words = stopwordsiso.stopwords(language)

    def is_word(token: str) -> bool:
        return token[0].isalpha() and token not in stop_words

    return [
        [
            *(word for word in tokens if len(word) > 1 and is_word(word)),
            *(space.join(pair) for pair in pairwise(tokens) if all(map(is_word, pair))),
        ]
        for tokens in tokens_of(texts, language).to_list()
    ]


def _theme(group: pl.DataFrame, leading: list[str]) -> Theme:
    phrases: list[str] = []
    for phrase in leading:
        # "zip broke" says more than "zip", and takes its place.
        overlapping = [at for at, one in enumerate(phrases) if one in phrase or phrase in one]
        if not overlapping:
            phrases.append(phrase)
        elif len(phrase) > len(phrases[overlapping[0]]):
            phrases[overlapping[0]] = phrase
    # The best example is short enough to read, and has many of the phrases.
    is_long = pl.col("text").str.len_bytes() > _EXAMPLE_BYTES
    examples = group.sort(is_long, "hits", descending=[False, True], maintain_order=True)["text"]
    return Theme(phrases=phrases[:5], rows=int(group["count"].sum()), examples=[*examples[:3]])
