"""What is particular to a GPU. The other tests of the model and the methods also use one."""

import numpy as np
import pytest
import torch
import transformers
from tests.builders import needs_gpu, save_tiny_encoder, word_tokenizer
from tests.methods.samples import build, data_at, recalls, train

from fmixbert.core.errors import FmixbertError
from fmixbert.core.gpus import GPU_VARIABLE
from fmixbert.core.progress import listening
from fmixbert.model import hardware, packing
from fmixbert.model.encoder import EncoderClassifier

QUICK = "train.learning_rate=0.003", "train.freeze_embeddings=false", "train.dropout=0.1"


@pytest.fixture(scope="module")
def wide_heads(tmp_path_factory):
    """An encoder whose heads are wide enough for FlashAttention."""
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"), hidden_size=128, spread=0.05)


@pytest.fixture
def broken_gpu(monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging, try this")

    monkeypatch.setattr(torch, "ones", refuse)
    monkeypatch.setattr("shutil.which", lambda program: f"/usr/bin/{program}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_local_run_says_why_it_leaves_its_gpu_unused(broken_gpu):
    events = []
    with listening(events.append):
        assert hardware.best_device.__wrapped__().type == "cpu"
    assert events[0]["line"].endswith("cannot be used: CUDA error: no kernel image is available")


def test_a_task_that_cannot_use_its_gpu_fails(broken_gpu, monkeypatch):
    monkeypatch.setenv(GPU_VARIABLE, "1")
    with pytest.raises(FmixbertError, match=r"given a GPU.*no kernel image"):
        hardware.best_device.__wrapped__()


@needs_gpu
@pytest.mark.parametrize("method", ["bert", "f_mixbert", "f_mixbert_plus", "mixmatchnl"])
@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_a_step_never_waits_for_the_gpu(method, precision, wide_heads):
    options = f"method={method}", f"train.precision={precision}", "train.teacher_max_steps=2"
    objective = build(data_at(3, 20), wide_heads, *QUICK, *options)
    objective.classifier.train()
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss, _ = objective.loss(0.5)
        loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@needs_gpu
@pytest.mark.parametrize("method", ["f_mixbert", "f_mixbert_plus", "mixmatchnl"])
def test_training_with_dropout_learns_without_padding(method, wide_heads, monkeypatch):
    monkeypatch.delattr(packing, "attend_padded")
    options = f"method={method}", "train.learning_rate=0.001", "model.int8=false"
    trained = train(data_at(3, 100), wide_heads, *QUICK, *options)
    assert trained.record.hardware == "cuda, bf16"
    assert min(recalls(trained.scorer)) > 0.8


@needs_gpu
def test_the_unpadded_kernel_drops_attention_weights():
    ones = torch.ones(4000, 64, device="cuda", dtype=torch.bfloat16)
    single_tokens = packing.Packing(torch.ones(4000, dtype=torch.long))
    context = packing.attend_unpadded(ones, ones, ones, single_tokens, 1, 0.25)[:, 0].float()
    assert (context == 0).float().mean().item() == pytest.approx(0.25, abs=0.03)
    assert context.mean().item() == pytest.approx(1, abs=0.04)


@needs_gpu
def test_a_card_without_the_unpadded_kernel_trains_on_padded_batches(wide_heads, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_flash_attention_available", lambda: False)
    monkeypatch.delattr(packing, "attend_unpadded")
    options = "method=f_mixbert_plus", "train.learning_rate=0.001", "model.int8=false"
    assert min(recalls(train(data_at(3, 100), wide_heads, *QUICK, *options).scorer)) > 0.8


@needs_gpu
@pytest.mark.parametrize(
    ("architecture", "bf16", "has_flash"),
    [
        ("bert", True, True),
        ("bert", True, False),
        ("bert", False, False),
        ("deberta-v2", False, False),  # It holds every pair of tokens' score in memory.
    ],
)
def test_scoring_with_a_base_model_fits_a_16_gb_card(architecture, bf16, has_flash, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_flash_attention_available", lambda: has_flash)
    sizes = {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072}
    config = transformers.AutoConfig.for_model(
        architecture, **sizes, num_hidden_layers=12, pooler_hidden_size=768, relative_attention=True
    )
    with torch.device("cuda"):
        model = transformers.AutoModelForSequenceClassification.from_config(config)
    network = EncoderClassifier.of(model, word_tokenizer(), 512, bf16=bf16)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    for lengths in ([512] * 300, [512] + [3] * 50_000, [2] * 70_000, range(2, 513)):
        assert network.logits([np.ones(length, np.int32) for length in lengths]).isfinite().all()
    print(f"{torch.cuda.max_memory_reserved() / 1e9:.1f} GB")
    assert torch.cuda.max_memory_reserved() < 14e9  # CUDA itself takes some of the card.
