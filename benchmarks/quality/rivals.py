"""The rivals. Each learns from a case's labels and returns a function from texts to logits."""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
import torch
import transformers
from scipy.special import log_softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.cases import Case
from benchmarks.trainer import TUNED, early_stopping, rival_classifier, trainer_for
from fmixbert.data.corpus import Corpus
from fmixbert.evaluation.metrics import mean_auc
from fmixbert.labels.words import split_words
from fmixbert.model.hardware import best_device, has_fast_bf16
from fmixbert.pretrained import download

Model = Callable[[list[str]], np.ndarray]

_STEPS, _CHECKS, _PATIENCE = 256, 4, 2
_SETFIT_STEPS, _SETFIT_ROWS_OF_A_CLASS = 80, 400


def trainer(case: Case, gamma: float = 0) -> Model:
    corpus = case.drawn()
    texts, labels = corpus.labelled("validation")
    if len(corpus.labelled("train")[1]) > 1000:
        return _fine_tuned(case, corpus, gamma, _STEPS, TUNED["learning_rate"])
    fits = (_fine_tuned(case, corpus, gamma, _STEPS // 4, rate) for rate in (5e-5, 1e-4))
    return max(fits, key=lambda one: mean_auc(log_softmax(one(texts), 1), np.array(labels)))


def _fine_tuned(case: Case, corpus: Corpus, gamma: float, steps: int, rate: float) -> Model:
    classifier = rival_classifier(download(corpus.lineage.encoder), corpus.classes, case.seed, True)
    labelled = corpus.labelled("train")
    arguments = (
        TUNED | early_stopping(steps // _CHECKS) | {"max_steps": steps, "learning_rate": rate}
    )
    fitting = trainer_for(
        classifier, labelled, corpus.labelled("validation"), gamma, seed=case.seed, **arguments
    )
    fitting.add_callback(transformers.EarlyStoppingCallback(_PATIENCE))
    fitting.train()
    shutil.rmtree(fitting.args.output_dir)
    return lambda texts: classifier.logits(classifier.encode(texts)).numpy()


def ceiling(case: Case) -> Model:
    """The same Trainer with up to 4,000 labels of each class."""
    unlimited = (f"split.{name}=null" for name in ("ratio", "labels", "share"))
    return _fine_tuned(case, case.drawn(*unlimited), 0, _STEPS, 1e-4)


def tf_idf(case: Case) -> Model:
    corpus = case.drawn()
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\S+", sublinear_tf=True)

    def spaced(texts: list[str]) -> pl.Series:
        return split_words(pl.Series(texts), corpus.lineage.export.language).list.join(" ")

    words.fit(spaced(corpus.labelled("train")[0]))
    return _regression(corpus, lambda texts: words.transform(spaced(texts)))


def frozen(case: Case) -> Model:
    from sentence_transformers import SentenceTransformer

    corpus = case.drawn()
    return _on_embeddings(corpus, SentenceTransformer(str(download(corpus.lineage.encoder))))


def setfit(case: Case) -> Model:
    import datasets
    from setfit import SetFitModel, Trainer, TrainingArguments

    corpus = case.drawn()
    model = SetFitModel.from_pretrained(str(download(corpus.lineage.encoder)))
    plain = model.model_body[0].auto_model
    plain.get_input_embeddings().requires_grad_(False)
    for layer in plain.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0
    # Its pairs grow with the square of the rows. The head then learns from all of them.
    rows = pl.DataFrame(dict(zip(("text", "label"), corpus.labelled("train"), strict=True)))
    few = rows.filter(pl.int_range(pl.len()).over("label") < _SETFIT_ROWS_OF_A_CLASS)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch,
            max_steps=_SETFIT_STEPS,
            body_learning_rate=1e-4,
            max_length=128,
            seed=case.seed,
            save_strategy="no",
            report_to="none",
            show_progress_bar=False,
        )
        fitting = Trainer(
            model, arguments, datasets.Dataset.from_dict(few.to_dict(as_series=False))
        )
        fitting.st_trainer.remove_callback(transformers.PrinterCallback)
        plain.forward = _in_bf16()(plain.forward)
        fitting.train_embeddings(few["text"].to_list(), few["label"].to_list(), args=arguments)
    return _on_embeddings(corpus, model.model_body)


def _in_bf16() -> torch.autocast:
    return torch.autocast(best_device().type, torch.bfloat16, enabled=has_fast_bf16(best_device()))


def _on_embeddings(corpus: Corpus, encoder) -> Model:
    encoder.max_seq_length = 128
    return _regression(corpus, _in_bf16()(partial(encoder.encode, normalize_embeddings=True)))


def _regression(corpus: Corpus, features: Callable) -> Model:
    """Class-weighted, with the strength of its penalty chosen on the validation rows."""
    (texts, labels), (checked, answers) = corpus.labelled("train"), corpus.labelled("validation")
    train, validation = features(texts), features(checked)
    fits = [
        LogisticRegression(C=C, class_weight="balanced", max_iter=500).fit(train, labels)
        for C in (0.03, 0.1, 0.3, 1, 3, 10, 100)
    ]
    best = max(fits, key=lambda one: mean_auc(one.predict_proba(validation), np.array(answers)))
    return lambda texts: best.predict_log_proba(features(texts))


RIVALS: dict[str, Callable[[Case], Model]] = {
    "TF-IDF": tf_idf,
    "frozen encoder": frozen,
    "Trainer, class weights": trainer,
    "Trainer, focal loss": partial(trainer, gamma=2),
    "SetFit": setfit,
}
