"""The untrained networks that the methods start from."""

from collections import Counter
from pathlib import Path

import torch

from fmixbert.model.encoder import EncoderClassifier
from fmixbert.model.words import WordClassifier, words_of
from fmixbert.settings import Settings
from fmixbert.training.texts import TrainingTexts

_MAX_WORDS = 30_000


def new_encoder(folder: Path, classes: list[str], settings: Settings) -> EncoderClassifier:
    train = settings.train
    torch.manual_seed(settings.seed)
    classifier = EncoderClassifier.from_encoder(
        folder, classes, settings.model.max_length, train.dropout, bf16=train.precision == "auto"
    )
    # A multilingual word table is most of the model, and a short run touches little of it.
    classifier.word_table.requires_grad_(not train.freeze_embeddings)
    return classifier


@torch.no_grad()
def new_word_model(
    network: str, encoder: EncoderClassifier, texts: TrainingTexts, settings: Settings
) -> WordClassifier:
    """These networks are at their best on pretrained word vectors, so each word of the training
    texts starts as the mean of its pieces in the encoder's table.
    """
    seen = [*texts.labelled[0], *(views[0] for views in texts.pool)]
    counts = Counter(word for text in seen for word in words_of(text))
    words = [word for word, _ in counts.most_common(_MAX_WORDS)]
    table = encoder.word_table.weight
    pieces = encoder.tokenizer(words, add_special_tokens=False)["input_ids"]
    vectors = torch.stack([table[ids].sum(0) / max(1, len(ids)) for ids in pieces])
    vectors -= vectors.mean(0)
    classifier = WordClassifier(
        network, words, table.shape[1], texts.classes, settings.model.max_length
    )
    classifier.word_table.weight[1:] = 0.3 * vectors / vectors.std().clamp(min=1e-6)
    classifier.word_table.requires_grad_(not settings.train.freeze_embeddings)
    return classifier
