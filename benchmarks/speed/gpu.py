"""Training and scoring on a GPU, against a tuned transformers Trainer on the same card.

The network has BERT-base's shape and random weights, so nothing is downloaded. Without a GPU, the
same code runs at a tiny size, and its figures mean nothing.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers

from benchmarks.timing import alternate, print_header, print_row
from fmixbert.methods.bert import SupervisedObjective
from fmixbert.model.encoder import EncoderClassifier
from fmixbert.model.hardware import best_device, has_fast_bf16
from fmixbert.model.packing import TokenIds
from fmixbert.settings.layers import load_settings
from fmixbert.training.batches import Batches, Labelled
from fmixbert.training.loop import Schedule, fit
from fmixbert.training.losses import cross_entropy

MEAN_TOKENS = {"short": 18, "long": 77}  # as in the Flipkart and the clothing reviews
FULL = load_settings(preset="full")
_TINY = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
_LEARNING_RATE = 1e-5
_SCORING_BATCHES = 256, 1024, 4096  # The rival gets the fastest.
_ALLOWED_GAP = 0.25  # of the logits' spread between reviews
_ALLOWED_LOSS_GAP = 0.01


@dataclass(frozen=True)
class Work:
    folder: Path
    reviews: Labelled
    batch: int
    dropout: float

    def ours(self) -> EncoderClassifier:
        network = EncoderClassifier.load(self.folder)
        return EncoderClassifier.of(network.model, network.tokenizer, 512, self.dropout)

    def train_ours(self, network: EncoderClassifier) -> None:
        batches = Batches(len(self.reviews), self.batch, np.random.default_rng(0))
        objective = SupervisedObjective(network, self.reviews, batches, cross_entropy)
        schedule = Schedule(len(self.reviews) // self.batch, _LEARNING_RATE, _LEARNING_RATE)
        fit(objective, schedule, FULL.train, title="", observe=lambda *_: None)

    def trainer(self, bf16_weights: bool = False) -> transformers.Trainer:
        """Return a Trainer with bf16, SDPA, fused AdamW and batches grouped by length.

        With `bf16_weights` it needs no autocast and scores faster, but should not train.
        """
        dropouts = dict.fromkeys(
            ("hidden_dropout_prob", "attention_probs_dropout_prob"), self.dropout
        )
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            self.folder, attn_implementation="sdpa", **dropouts
        )
        arguments = transformers.TrainingArguments(
            str(self.folder / "trainer"),
            num_train_epochs=1,
            per_device_train_batch_size=self.batch,
            per_device_eval_batch_size=self.batch,
            learning_rate=_LEARNING_RATE,
            weight_decay=FULL.train.weight_decay,
            bf16=has_fast_bf16(best_device()) and not bf16_weights,
            bf16_full_eval=has_fast_bf16(best_device()) and bf16_weights,
            use_cpu=best_device().type == "cpu",
            optim="adamw_torch_fused",
            train_sampling_strategy="group_by_length",
            logging_nan_inf_filter=False,  # It would wait for the GPU at every step.
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(model, arguments, collate, self.rows())
        trainer.remove_callback(transformers.PrinterCallback)
        return trainer

    def rows(self) -> list[dict]:
        pairs = zip(self.reviews.sequences, self.reviews.labels.tolist(), strict=True)
        return [{"input_ids": torch.from_numpy(ids).long(), "labels": one} for ids, one in pairs]


def collate(rows: list[dict]) -> dict[str, torch.Tensor]:
    """Pad a batch, several times faster than `DataCollatorWithPadding` does."""
    ids = torch.nn.utils.rnn.pad_sequence([row["input_ids"] for row in rows], batch_first=True)
    labels = torch.tensor([row["labels"] for row in rows])
    return {"input_ids": ids, "attention_mask": (ids > 0).long(), "labels": labels}


def rival_logits(trainer: transformers.Trainer, rows: list[dict], batch: int) -> torch.Tensor:
    trainer.args.per_device_eval_batch_size = batch
    trainer.args.train_sampling_strategy = "sequential"  # Grouping would shuffle the answers.
    order = sorted(range(len(rows)), key=lambda row: len(rows[row]["input_ids"]))
    logits = trainer.predict([rows[row] for row in order]).predictions
    trainer.args.train_sampling_strategy = "group_by_length"
    return torch.from_numpy(logits)[np.argsort(order)]


def save_random_network(folder: Path) -> None:
    torch.manual_seed(0)
    config = transformers.BertConfig(**({} if best_device().type == "cuda" else _TINY))
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    transformers.BertTokenizer().save_pretrained(folder)


def random_reviews(count: int, mean_tokens: int) -> Labelled:
    random = np.random.default_rng(0)
    lengths = random.gamma(2, mean_tokens / 2, count).clip(3, FULL.model.max_length).round()
    sequences: list[TokenIds] = [random.integers(1, 30_000, int(n), np.int32) for n in lengths]
    return Labelled(sequences, torch.from_numpy(random.random(count) < 0.8).long())


def check_same_work(folder: Path, reviews: Labelled) -> None:
    """Compare both sides' logits and losses on one batch, before and after a step on it."""
    work = Work(folder, reviews, len(reviews), dropout=0)
    network, trainer = work.ours(), work.trainer()
    print_header("same work", "logits' spread", "gap", "Trainer's loss", "fmixbert's loss")
    for moment in ("before a step", "after it"):
        theirs, ours = (
            rival_logits(trainer, work.rows(), work.batch),
            network.logits(reviews.sequences),
        )
        losses = [torch.nn.functional.cross_entropy(one, reviews.labels) for one in (theirs, ours)]
        spread, gap = theirs.std(0).mean(), (theirs - ours).square().mean().sqrt()
        print_row(moment, *(f"{one:.4f}" for one in (spread, gap, *losses)))
        if gap > _ALLOWED_GAP * spread or abs(losses[0] / losses[1] - 1) > _ALLOWED_LOSS_GAP:
            raise SystemExit("The two sides do not compute the same.")
        trainer.train()
        work.train_ours(network)


def compare(title: str, reviews: int, ours: Callable, *theirs: Callable) -> None:
    def finished(call: Callable) -> None:
        call()
        if best_device().type == "cuda":
            torch.cuda.synchronize()

    calls = {str(at): partial(finished, call) for at, call in enumerate((ours, *theirs))}
    alternate(calls, rounds=1)  # to warm up
    own, *rivals = (reviews / seconds for seconds in alternate(calls).values())
    print_row(title, f"{max(rivals):,.0f}", f"{own:,.0f}", f"{own / max(rivals):.2f}x")


def measure(folder: Path, texts: str, batches: list[int], steps: int) -> None:
    for batch in batches:
        reviews = random_reviews(batch * steps, MEAN_TOKENS[texts])
        work = Work(folder, reviews, batch, FULL.train.dropout)
        network, trainer = work.ours(), work.trainer()
        title = f"training, {texts}, batches of {batch}"
        compare(title, len(reviews), partial(work.train_ours, network), trainer.train)
    rows, ours = work.rows(), partial(network.logits, reviews.sequences)
    for name, bf16_weights in {"autocast": False, "bf16 weights": True}.items():
        trainer = work.trainer(bf16_weights)
        rivals = [partial(rival_logits, trainer, rows, size) for size in _SCORING_BATCHES]
        compare(f"scoring, {texts}, Trainer with {name}", len(reviews), ours, *rivals)


if __name__ == "__main__":
    has_gpu = best_device().type == "cuda"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, nargs="+", default=[FULL.train.batch_size])
    parser.add_argument("--steps", type=int, default=200 if has_gpu else 1, help="in each round")
    given = parser.parse_args()
    print(torch.cuda.get_device_name() if has_gpu else "No GPU", "with torch", torch.__version__)
    with tempfile.TemporaryDirectory() as scratch:
        save_random_network(Path(scratch))
        check_same_work(Path(scratch), random_reviews(64, MEAN_TOKENS["long"]))
        print_header("reviews a second", "tuned Trainer", "fmixbert", "ratio")
        for name in MEAN_TOKENS:
            measure(Path(scratch), name, given.batches, given.steps)
