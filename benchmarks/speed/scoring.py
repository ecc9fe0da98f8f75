"""A trained model as it ships, against ONNX Runtime int8 and `pipeline` on the same network."""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
import transformers

from benchmarks.cases import SETS, Case
from benchmarks.timing import alternate, print_header, print_row
from fmixbert.lookup import download, model_folder
from fmixbert.model.scorer import Scorer

_ENCODING = {"padding": True, "truncation": True, "max_length": 128}
_BATCH_SIZES = 1, 8, 32


def onnx_int8(checkpoint: Path) -> Callable[[list[str], int], object]:
    """Fuse the network with ONNX Runtime's transformer optimiser, and quantise it."""
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        checkpoint, attn_implementation="eager"
    )
    names = ["input_ids", "attention_mask", "token_type_ids"]
    example = tokenizer(["good", "not so good"], return_tensors="pt", **_ENCODING)
    with tempfile.TemporaryDirectory() as scratch:
        plain, fused, int8 = (f"{scratch}/{name}.onnx" for name in ("plain", "fused", "int8"))
        torch.onnx.export(
            model,
            tuple(example[name] for name in names),
            plain,
            input_names=names,
            dynamic_axes={name: {0: "rows", 1: "tokens"} for name in names},
            dynamo=False,
        )
        sizes = model.config.num_attention_heads, model.config.hidden_size
        optimize_model(plain, "bert", *sizes).save_model_to_file(fused)
        quantize_dynamic(fused, int8, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(int8, options, ["CPUExecutionProvider"])

    def score(texts: list[str], size: int) -> None:
        rows = sorted(tokenizer(texts, truncation=True, max_length=128)["input_ids"], key=len)
        for start in range(0, len(rows), size):
            batch = tokenizer.pad({"input_ids": rows[start : start + size]}, return_tensors="np")
            session.run(None, {**batch, "token_type_ids": 0 * batch["input_ids"]})

    return score


def measure(checkpoint: Path, texts: list[str], rounds: int) -> None:
    scorer, onnx = Scorer.load(checkpoint), onnx_int8(checkpoint)
    network = Scorer(scorer.classifier, scorer.manifest, scorer.int8_ranges)
    plain = transformers.pipeline("text-classification", str(checkpoint))
    few = texts[: len(texts) // 5]
    for one in (scorer, network):
        one.predict(few[:10])  # The first call quantises the weights.
    trials = alternate({size: lambda size=size: onnx(few, size) for size in _BATCH_SIZES}, 1)
    best = min(trials, key=trials.get)
    work = {
        "fmixbert": (texts, scorer.predict),
        "its network alone": (texts, network.predict),
        f"ONNX Runtime int8, batches of {best}": (texts, lambda rows: onnx(rows, best)),
        "`pipeline`": (few, lambda rows: plain(rows, truncation=True, max_length=128)),
    }
    calls = {name: lambda rows=rows, go=go: go(rows) for name, (rows, go) in work.items()}
    rates = {name: len(work[name][0]) / took for name, took in alternate(calls, rounds).items()}
    print_header("contestant", "reviews a second", "fmixbert is faster by")
    for name, rate in rates.items():
        print_row(name, f"{rate:,.1f}", f"{rates['fmixbert'] / rate:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the review sets")
    parser.add_argument("set", choices=SETS, help="the set that the model was trained on")
    parser.add_argument("--model", default="champion", help="a version, an alias or a folder")
    parser.add_argument("--texts", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    tests = Case(given.data, given.set).export().reviews.filter(fold="test")["text"]
    with tempfile.TemporaryDirectory() as folder:
        found = model_folder(given.model) or download(given.model, "fmixbert", folder)
        measure(found.checkpoint, tests.head(given.texts).to_list(), given.rounds)
