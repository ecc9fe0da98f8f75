"""The registered model's entry point. MLflow stores this file as source and runs it on load."""

from importlib import import_module
from pathlib import Path
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext


class RegisteredModel(PythonModel):
    _skip_type_hint_validation = True  # It takes several kinds of input, and checks them itself.

    def load_context(self, context: PythonModelContext) -> None:
        # The copy of fmixbert's scoring code that is stored beside the weights.
        frames = import_module(f"{context.model_config['package']}.model.frames")
        self.model = frames.SentimentModel(
            frames.Scorer.load(Path(context.artifacts["checkpoint"]))
        )

    def predict(self, context: Any, model_input: Any, params: Any = None) -> Any:
        answers = self.model.predict(model_input)
        # MLflow's server would write NaN, which is not JSON. These types become null.
        if answers.isna().any(axis=None):
            return answers.astype(
                {name: "string" if name == "sentiment" else "Float64" for name in answers}
            )
        return answers


set_model(RegisteredModel())
