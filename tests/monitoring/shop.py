"""A synthetic shop's reviews, and a model that has a reference of them."""

import numpy as np
import polars as pl
from tests.builders import corpus_of, lineage_of
from tests.serving.models import keyword_scorer

from fmixbert.data.corpus import Corpus
from fmixbert.monitoring.reference import save_reference

CLOTHES = ["dress", "shirt", "sleeve", "fabric", "colour", "collar", "button", "pocket", "skirt"]


def reviews(size, share=0.1, seed=0, nouns=CLOTHES):
    """Synthetic reviews. The model flags "odd", which a quarter of the praise holds."""
    random = np.random.default_rng(seed)
    is_negative = random.random(size) < share
    verdicts = np.where(
        is_negative,
        random.choice(["awful", "poor", "fine"], size, p=[0.6, 0.3, 0.1]),
        random.choice(["superb", "fine", "odd"], size, p=[0.5, 0.25, 0.25]),
    )
    texts = [
        "I think that the {} and the {} with the {} are {} ({})".format(
            *random.choice(nouns, 3), verdict, f"{seed}x{at}"
        )
        for at, verdict in enumerate(verdicts)
    ]
    return pl.DataFrame({"review": texts, "stars": np.where(is_negative, 1, 5)})


def save_model(folder):
    scorer, export = keyword_scorer(), reviews(6000)
    rows = corpus_of(export["review"], export["stars"]).with_columns(
        slices=pl.concat_list(
            (pl.col("key") % 3).replace_strict(
                {0: "shop: north", 1: "shop: south", 2: "shop: east"}
            )
        )
    )
    tested = rows.filter(fold="test")
    scores = pl.Series("log_probabilities", scorer.log_probabilities(tested["text"].to_list()))
    scorer.save(folder)
    save_reference(Corpus(rows, lineage_of(rows)), scorer, tested.with_columns(scores), folder)
    return folder
