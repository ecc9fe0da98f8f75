"""What is timed. Each function sets a contestant up and returns one round of its work.

It needs neither MLflow nor kfp, so it runs on a bare GPU machine.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers

from benchmarks.trainer import TUNED, rival_classifier, trainer_for
from fmixbert.model.encoder import EncoderClassifier
from fmixbert.model.int8 import in_int8, measure_ranges
from fmixbert.settings import Settings
from fmixbert.training.batches import Batches, Labelled, Pool
from fmixbert.training.f_mixbert import MixBert
from fmixbert.training.loop import fit
from fmixbert.training.losses import focal_loss_for, sharpen
from fmixbert.training.supervised import Supervised

Round = Callable[[], object]

BATCH, GUESSED, VIEWS = 32, 16, 3
_CLASSES = ["negative", "positive"]
_SETTINGS = Settings().changed({"train.learning_rate": 1e-6, "train.head_learning_rate": 1e-6})


@dataclass(frozen=True)
class Work:
    encoder: Path
    texts: list[str]  # in batches of like length, as Trainer's own grouping would leave them

    @property
    def labels(self) -> list[int]:
        return [row % 2 for row in range(len(self.texts))]

    @property
    def shuffled(self) -> list[str]:
        return np.random.default_rng(0).permutation(self.texts).tolist()

    def ours(self) -> EncoderClassifier:
        return EncoderClassifier.from_encoder(self.encoder, _CLASSES, 128, 0.0, bf16=True)

    def theirs(self) -> EncoderClassifier:
        return rival_classifier(self.encoder, _CLASSES, 0, tuned=True).requires_grad_()


def tuned_trainer(work: Work) -> Round:
    arguments = TUNED | {"learning_rate": 1e-6, "train_sampling_strategy": "sequential"}
    examples = work.texts, work.labels
    return trainer_for(work.theirs(), examples, num_train_epochs=1, **arguments).train


def our_training(work: Work) -> Round:
    classifier = work.ours()
    labelled = Labelled(classifier.encode(work.texts), torch.tensor(work.labels))
    batches = Batches(len(labelled), BATCH, np.random.default_rng(0))
    return lambda: _fit(Supervised(classifier, labelled, batches), len(labelled) // BATCH)


def plain_f_mixbert(work: Work) -> Round:
    """As in the paper: padded, with three live guess passes, and both partners from the start."""
    rival, texts = work.theirs(), work.shuffled
    model, loss = rival.model, focal_loss_for(torch.tensor(work.labels), _SETTINGS.fmix)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-6, fused=True)
    layers, rows = model.bert.encoder.layer, BATCH + GUESSED
    cut = round(_SETTINGS.fmix.mix_depth * len(layers))

    def padded(batch: list[str]) -> transformers.BatchEncoding:
        options = {"padding": True, "truncation": True, "max_length": 128, "return_tensors": "pt"}
        return rival.tokenizer(batch, **options).to(rival.device)

    def through(blocks: torch.nn.ModuleList, hidden: torch.Tensor, mask: torch.Tensor):
        for block in blocks:
            hidden = block(hidden, torch.where(mask[:, None, None] > 0, 0, -1e9).to(hidden))
        return hidden

    @torch.autocast(rival.device.type, torch.bfloat16, enabled=rival.bf16)
    def batch_loss(batch: list[str]) -> torch.Tensor:
        with torch.no_grad():
            views = [model(**padded(batch[BATCH:])).logits.softmax(1) for _ in range(VIEWS)]
        guesses = sharpen(torch.stack(views).float().mean(0).cpu(), 0.5)
        targets = torch.cat([torch.eye(2)[work.labels[:BATCH]], guesses])
        inputs, partners = padded(batch), torch.randperm(rows)
        ids, mask = inputs["input_ids"], inputs["attention_mask"]
        own, other = (
            through(layers[:cut], model.bert.embeddings(ids[order]), mask[order])
            for order in (torch.arange(rows), partners)
        )
        top = through(layers[cut:], 0.8 * own + 0.2 * other, mask | mask[partners])
        logits = model.classifier(model.bert.pooler(top)).cpu()
        return loss(logits, 0.8 * targets + 0.2 * targets[partners]).mean()

    def one_round() -> None:
        for start in range(0, len(texts) - rows + 1, rows):
            batch_loss(texts[start : start + rows]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()

    return one_round


def our_f_mixbert(work: Work) -> Round:
    """With the teacher's reading of three views for each guess, which a run does at its start."""
    classifier, steps = work.ours(), len(work.texts) // (BATCH + GUESSED)
    sequences, split = classifier.encode(work.shuffled), steps * BATCH
    labelled = Labelled(sequences[:split], torch.tensor(work.labels[:split]))
    unlabelled = sequences[split : steps * (BATCH + GUESSED)] * VIEWS
    pool = Pool(unlabelled, torch.arange(len(unlabelled)).view(VIEWS, -1).T)
    loss, random = focal_loss_for(labelled.labels, _SETTINGS.fmix), np.random.default_rng(0)

    def one_round() -> None:
        opinions = classifier.logits(pool.sequences).softmax(1)[pool.views]
        _fit(MixBert(classifier, labelled, pool, opinions, _SETTINGS, random, loss), steps)

    return one_round


def pipeline(work: Work) -> Round:
    rival = rival_classifier(work.encoder, _CLASSES, 0, tuned=False)
    score = transformers.pipeline(
        "text-classification", rival.model, tokenizer=rival.tokenizer, device=rival.device
    )
    return lambda: score(work.texts, truncation=True, max_length=128)


def onnx_int8(work: Work) -> Round:
    """Fused by ONNX Runtime's transformer optimiser, then quantised."""
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    rival = work.theirs()
    options = {"padding": True, "truncation": True, "max_length": 128}
    names = ["input_ids", "attention_mask", "token_type_ids"]
    example = rival.tokenizer(work.shuffled[:2], return_tensors="pt", **options)
    with tempfile.TemporaryDirectory() as scratch:
        plain, fused, int8 = (f"{scratch}/{name}.onnx" for name in ("plain", "fused", "int8"))
        torch.onnx.export(
            rival.model.cpu(),
            tuple(example[name] for name in names),
            plain,
            input_names=names,
            dynamic_axes={name: {0: "rows", 1: "tokens"} for name in names},
            dynamo=False,
        )
        sizes = rival.model.config.num_attention_heads, rival.model.config.hidden_size
        optimize_model(plain, "bert", *sizes).save_model_to_file(fused)
        quantize_dynamic(fused, int8, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
        threads = onnxruntime.SessionOptions()
        threads.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(int8, threads, ["CPUExecutionProvider"])
    return lambda: [
        session.run(None, dict(rival.tokenizer(batch, return_tensors="np", **options)))
        for batch in (work.texts[at : at + BATCH] for at in range(0, len(work.texts), BATCH))
    ]


def our_scoring(work: Work) -> Round:
    classifier = work.ours()
    return lambda: classifier.logits(classifier.encode(work.texts))


def our_int8(work: Work) -> Round:
    full = work.ours()
    classifier = in_int8(full, measure_ranges(full, full.encode(work.shuffled[:BATCH])))
    return lambda: classifier.logits(classifier.encode(work.texts))


def _fit(method: Supervised | MixBert, steps: int) -> None:
    fit(method, steps, _SETTINGS.train, title="", observe=lambda *_: None)
