"""Training and scoring, packed against padded transformers: same weights, texts and precision."""

import argparse
import random
from functools import partial

import torch

from benchmarks.timing import alternate, print_row
from fmixbert.data.export import read_export
from fmixbert.model.encoder import EncoderClassifier
from fmixbert.model.packing import TokenIds, pack
from fmixbert.pretrained import choose_encoder, download
from fmixbert.settings import DataSettings, ModelSettings

BATCH = 32


def padded_logits(classifier: EncoderClassifier, batch: list[TokenIds]) -> torch.Tensor:
    inputs = classifier.tokenizer.pad(
        {"input_ids": [ids.tolist() for ids in batch]}, return_tensors="pt"
    )
    with torch.autocast(classifier.device.type, torch.bfloat16, enabled=classifier.bf16):
        return classifier.model(**inputs.to(classifier.device)).logits.float()


def packed_logits(classifier: EncoderClassifier, batch: list[TokenIds]) -> torch.Tensor:
    return classifier(*pack(sorted(batch, key=len)))


def matrix_product_rate(classifier: EncoderClassifier) -> float:
    """Floating-point operations a second, on a product of the encoder's own widths."""
    dtype = torch.bfloat16 if classifier.bf16 else torch.float32
    weight = classifier.anatomy.blocks[0].expand.weight.detach().to(dtype)
    rows = weight.new_ones(4096, weight.shape[1])
    out = weight.new_empty(len(rows), len(weight))
    work = {"": lambda: [torch.mm(rows, weight.T, out=out) for _ in range(20)][-1][0, 0].item()}
    return 20 * 2 * len(rows) * weight.numel() / alternate(work, 5)[""]


def measure(data: str, encoder: str | None, reviews: int) -> None:
    texts = read_export(data, DataSettings()).usable["text"].unique().sort().to_list()
    folder = download(choose_encoder(ModelSettings(encoder=encoder), "en"))
    # Both stay in evaluation mode, so that neither pays for dropout.
    classifier = EncoderClassifier.from_encoder(
        folder, ["negative", "positive"], 128, 0.0, bf16=True
    )
    sequences = classifier.encode(random.Random(0).sample(texts, reviews))
    optimizer = torch.optim.AdamW(classifier.parameters(), 1e-6, fused=True)

    def batches(order: list[TokenIds]) -> list[list[TokenIds]]:
        return [order[start : start + BATCH] for start in range(0, reviews, BATCH)]

    def train(logits_of, order: list[TokenIds]) -> None:
        for batch in batches(order):
            loss = -logits_of(classifier, batch).log_softmax(1)[:, 0].mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            loss.item()

    @torch.no_grad()
    def score(order: list[TokenIds]) -> None:
        for batch in batches(order):
            padded_logits(classifier, batch).cpu()

    by_length = sorted(sequences, key=len)
    tokens = sum(map(len, sequences))
    # The products that the packed pass needs for every token: of the last block, only two.
    *lower, last = classifier.anatomy.blocks
    layers = [*(one for block in lower for one in vars(block).values()), last.key, last.value]
    weights = sum(one.weight.numel() for one in layers if isinstance(one, torch.nn.Linear))
    least_seconds = 2 * weights * tokens / matrix_product_rate(classifier)
    works = {
        "training": (3, partial(train, padded_logits), partial(train, packed_logits)),
        "scoring": (1, score, classifier.logits),
    }
    for work, (passes, padded, packed) in works.items():
        seconds = alternate(
            {
                "padded": partial(padded, sequences),
                "sorted": partial(padded, by_length),
                "packed": partial(packed, sequences),
            }
        )
        print_row(
            f"{work}, {tokens / reviews:.0f} tokens",
            *(f"{reviews / one:.0f}" for one in seconds.values()),
            *(f"{seconds[rival] / seconds['packed']:.1f}x" for rival in ("padded", "sorted")),
            f"{passes * least_seconds / seconds['packed']:.0%}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--encoder")
    parser.add_argument("--reviews", type=int, default=384)
    arguments = parser.parse_args()
    print_row("work", "padded", "sorted", "packed", "vs padded", "vs sorted", "of the limit")
    for location in arguments.data:
        measure(location, arguments.encoder, arguments.reviews)
