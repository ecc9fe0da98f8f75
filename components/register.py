from kfp.dsl import HTML, Artifact, Dataset, Input, Model, Output

from fmixbert.components.base import component


@component
def register(
    settings: str,
    split: Input[Dataset],
    model: Input[Model],
    assessment: Input[Artifact],
    dropped_rows: Input[Dataset],
    suspect_labels: Input[Dataset],
    report: Output[HTML],
    outcome: Output[Artifact],
    retraining: str = "",
) -> None:
    """Register the model, make it the champion if it passes the gate, and write the report."""
    from pathlib import Path

    from fmixbert.steps import register as step

    step.register(
        settings,
        split=Path(split.path),
        model=Path(model.path),
        assessment=Path(assessment.path),
        row_lists=[Path(dropped_rows.path), Path(suspect_labels.path)],
        report=Path(report.path),
        outcome=Path(outcome.path),
        retraining=retraining,
    )
