from kfp.dsl import Dataset, Output

from fmixbert.components.base import component


@component
def ingest(
    data: str,
    settings: str,
    reviews: Output[Dataset],
    dropped_rows: Output[Dataset],
    for_study: bool = False,
    retraining: str = "",
) -> None:
    """Read the export, check it with Great Expectations, and give each text its fold."""
    from pathlib import Path

    from fmixbert.steps import ingest as step

    step.ingest(settings, data, Path(reviews.path), Path(dropped_rows.path), for_study, retraining)
