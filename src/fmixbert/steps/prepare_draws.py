"""translate-draws and split-draws: a text that several draws want is translated once."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from fmixbert.augment.selection import texts_to_translate
from fmixbert.augment.views import describe
from fmixbert.data.corpus import Corpus
from fmixbert.settings import Settings
from fmixbert.steps.back_translate import translate_shard
from fmixbert.steps.reporting import step
from fmixbert.steps.split_by_ratio import with_views
from fmixbert.study.records import Plan


@step
def translate_draws(settings: Settings, draws: Path, views: Path, shard: int, shards: int) -> str:
    numbers = range(len(Plan.load(draws).draws))
    wanted = pl.concat(_wanted(Corpus.load(draws / str(one)), settings) for one in numbers)
    wanted = wanted.unique("key", keep="first", maintain_order=True)
    corpus = Corpus.load(draws / "0").after(wanted)
    summary = translate_shard(corpus, settings, views, shard, shards)
    return describe(summary, corpus.lineage, settings, settings.study.methods)


@step
def split_draws(settings: Settings, draws: Path, views: Sequence[Path], splits: Path) -> str:
    plan, shards = Plan.load(draws), [Corpus.load(shard) for shard in views]
    reworded = []
    for number in range(len(plan.draws)):
        corpus = Corpus.load(draws / str(number))
        # Only its own choice, or a draw would get more views in a larger study.
        own = _wanted(corpus, settings)
        own_shards = [one.after(one.reviews.join(own, on="key", how="semi")) for one in shards]
        split, summary = with_views(corpus, corpus.reviews, own_shards)
        split.save(splits / str(number))
        reworded.append(summary.texts_with_views)
    plan.save(splits)
    counts = " to ".join(f"{count:,}" for count in sorted({min(reworded), max(reworded)}))
    return f"each draw has {counts} texts with a new wording"


def _wanted(corpus: Corpus, settings: Settings) -> pl.DataFrame:
    return texts_to_translate(corpus.reviews, corpus.classes, settings, settings.study.methods)
