import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tests.builders import CLASSES
from torch.nn import functional

from fmixbert.model.words import WordClassifier, words_of


@pytest.fixture(scope="module", autouse=True)
def full_precision():
    """On a GPU, convolutions and LSTMs would round their inputs to TF32."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def network(name):
    torch.manual_seed(0)
    return WordClassifier(name, list("abcde"), 8, CLASSES, max_length=12)


def test_words_are_lower_case_and_chinese_is_read_by_character():
    assert words_of("Didn’t WORK!👎 很差ok") == ["didn't", "work", "!", "👎", "很", "差", "ok"]


@pytest.mark.parametrize("name", ["textcnn", "lstm", "bilstm"])
@given(st.lists(st.lists(st.sampled_from("abcdez"), max_size=20).map(" ".join), min_size=1))
def test_a_text_s_score_does_not_depend_on_its_neighbours(name, texts):
    classifier = network(name)
    together = classifier.logits(classifier.encode(texts))
    alone = torch.cat([classifier.logits(classifier.encode([text])) for text in texts])
    assert torch.allclose(together, alone, atol=1e-5)


@torch.no_grad()
def test_textcnn_is_a_convolution_and_a_maximum():
    classifier = network("textcnn")
    vectors = classifier.word_table.weight[[1, 3, 2, 5]].T
    features = [
        one(functional.pad(vectors, (0, one.kernel_size[0] - 1))).relu().amax(1)
        for one in classifier.reader.filters
    ]
    expected = classifier.output(torch.cat(features)).cpu()
    assert torch.allclose(classifier.logits(classifier.encode(["a c b e"]))[0], expected, atol=1e-6)


@torch.no_grad()
def test_bilstm_is_torch_s_bidirectional_lstm():
    classifier, both = network("bilstm"), torch.nn.LSTM(8, 128, bidirectional=True)
    for reader, suffix in zip(classifier.reader.readers, ("", "_reverse"), strict=True):
        for name, weight in reader.named_parameters():
            getattr(both, name + suffix).copy_(weight)
    _, (states, _) = both(classifier.word_table.weight[[1, 3, 2, 5]].cpu())
    expected = classifier.output(states.flatten().to(classifier.device)).cpu()
    assert torch.allclose(classifier.logits(classifier.encode(["a c b e"]))[0], expected, atol=1e-6)
