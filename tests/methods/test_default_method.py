"""F_MixBERT+: its rows, its frozen blocks and its cascade."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from tests.builders import (
    CLASSES,
    quick_assignments,
)
from tests.methods.samples import build, data_at, examples, recalls, train

from fmixbert.data.example import synthetic_reviews


def trainable_blocks(objective):
    blocks = objective.classifier.layers.blocks
    return [block.expand.weight.requires_grad for block in blocks]


@pytest.mark.parametrize(
    ("assignments", "embeddings", "blocks"),
    [
        ([], False, [False, False, True]),
        (["plus.frozen_depth=0.3"], False, [False, True, True]),
        (["train.freeze_embeddings=false"], True, [True, True, True]),
        (["train.freeze_embeddings=false", "plus.frozen_depth=0.3"], True, [False, True, True]),
    ],
)
def test_the_settings_decide_what_is_trained(assignments, embeddings, blocks, tiny_encoder):
    objective = build(data_at(3, 20), tiny_encoder, *assignments)
    objective.loss(0)[0].backward()
    assert trainable_blocks(objective) == blocks
    assert (objective.classifier.embedding_matrix.weight.grad is not None) == embeddings


@pytest.mark.skipif(torch.cuda.is_available(), reason="only a CPU remembers states")
def test_remembered_states_give_the_logits_of_the_whole_pass(tiny_encoder):
    objective = build(data_at(3, 20), tiny_encoder, "model.int8=false")
    network, sequences = objective.classifier, objective.labelled.sequences
    computed, remembered = network.logits(sequences[:30]), network.logits(sequences)[:30]
    assert network.shortcut is not None
    network.shortcut = None
    torch.testing.assert_close(computed, network.logits(sequences[:30]), atol=1e-3, rtol=0)
    torch.testing.assert_close(remembered, computed)


@pytest.mark.parametrize("is_reversed", [False, True])
def test_the_network_trains_on_equal_classes_whichever_is_rare(is_reversed, tiny_encoder):
    data = data_at(10, 20)
    if is_reversed:
        data = replace(data, labelled=(data.labelled[0], [1 - one for one in data.labelled[1]]))
    assert build(data, tiny_encoder).labelled.labels.bincount().tolist() == [80, 80]


def test_middling_stars_give_softer_targets(tiny_encoder):
    texts = ["a waste", "it broke", "works well", "love it"]
    stars = {"a waste": 1, "it broke": 3, "works well": 4}
    data = replace(data_at(1, 2), labelled=(texts * 2, [0, 0, 1, 1] * 2), stars=stars)
    positive = build(data, tiny_encoder).targets[:, 1].unique()
    assert positive.tolist() == pytest.approx([0, 0.2, 0.8, 1])


@pytest.mark.parametrize("share", [0.3, 1])
def test_the_network_reads_the_chosen_share_of_new_reviews(share, tiny_encoder, monkeypatch):
    options = *quick_assignments(tiny_encoder), f"plus.network_share={share}", "model.int8=false"
    scorer = train(data_at(3, 100), tiny_encoder, *options).scorer
    assert min(recalls(scorer)) > 0.8
    read, logits = [], scorer.classifier.logits
    monkeypatch.setattr(
        scorer.classifier, "logits", lambda rows, advance: read.extend(rows) or logits(rows)
    )
    texts = [*dict.fromkeys(examples(600, 200, seed=6)[0])]
    together = scorer.log_probabilities(texts)
    assert len(read) / len(texts) == pytest.approx(share, abs=0.12)
    alone = np.vstack([scorer.log_probabilities([text]) for text in texts[:20]])
    # A GPU picks its kernels by shape, and bf16 shows their different rounding.
    tolerance = 0.05 if scorer.classifier.device.type == "cuda" else 1e-3
    assert alone == pytest.approx(together[:20], abs=tolerance)


def test_three_classes_work_end_to_end(tiny_encoder):
    classes = [CLASSES[0], "neutral", CLASSES[1]]

    def rows(seed):
        reviews = synthetic_reviews(200, 100, 100, seed=seed)
        return reviews["review"].to_list(), [classes.index(one) for one in reviews["meant"]]

    three = {"labelled": rows(1), "validation": rows(2), "class_shares": [0.25, 0.25, 0.5]}
    data = replace(data_at(1, 1), classes=classes, **three)
    scorer = train(data, tiny_encoder, *quick_assignments(tiny_encoder)).scorer
    texts, labels = rows(3)
    assert np.mean(scorer.answers(scorer.log_probabilities(texts)) == labels) > 0.8
