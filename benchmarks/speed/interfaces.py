"""The champion of the current home, through each way of calling it."""

import argparse
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import requests

import fmixbert
from benchmarks.cases import Case
from benchmarks.timing import alternate, print_header, print_row

FMIXBERT = [sys.executable, "-m", "fmixbert"]
FIVE_LINES = """
import sys, pandas, transformers
rows = pandas.read_csv(sys.argv[2])
score = transformers.pipeline("text-classification", sys.argv[1])
rows["sentiment"] = [one["label"] for one in score(list(rows["text"]), truncation=True)]
rows.to_csv(sys.argv[3])
"""


def run(*command: object) -> float:
    """The process's peak memory, in GB."""
    process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_maxrss / 1e6


def predict(texts: list[str], scratch: Path) -> None:
    source, output = scratch / "in.csv", scratch / "out.csv"
    ours = partial(run, *FMIXBERT, "predict", source, "--output", output)
    pl.DataFrame({"text": texts[:10]}).write_csv(source)
    theirs = partial(run, sys.executable, "-c", FIVE_LINES, scratch / "export", source, output)
    seconds = alternate({"ours": ours, "theirs": theirs})
    print_row(
        "`predict`, ten rows", "{ours:.1f} s; five lines take {theirs:.1f} s".format(**seconds)
    )
    for rows in (100_000, 1_000_000):
        # Few distinct texts, or the larger file would take an hour.
        pl.DataFrame({"text": texts[:100] * (rows // 100)}).with_row_index().write_csv(source)
        started, peak = time.monotonic(), ours()
        took = time.monotonic() - started
        print_row(f"`predict`, {rows:,} rows of 100 texts", f"{took:.0f} s, {peak:.2f} GB")


def python(texts: list[str], scratch: Path) -> None:
    import transformers

    model = fmixbert.load()
    seconds = alternate({"": lambda: model.predict(texts)})[""]
    print_row("Python, in bulk", f"{len(texts) / seconds:,.0f} reviews a second")
    short = [text for text in texts if len(text) < 300]
    plain = transformers.pipeline("text-classification", scratch / "export", top_k=None)(short)
    theirs = [one["score"] for row in plain for one in row if one["label"] == "negative"]
    gaps = (model.predict(short)["p_negative"] - theirs).abs()
    print_row("probabilities, against the export", f"{gaps.mean():.4f}; at most {gaps.max():.3f}")


def http(texts: list[str]) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    server = subprocess.Popen([*FMIXBERT, "serve", f"--port={port}"], process_group=0, **quiet)
    session, url = requests.Session(), f"http://127.0.0.1:{port}"

    def seconds(batch: list[str]) -> float:
        started = time.perf_counter()
        session.post(f"{url}/invocations", json={"inputs": batch}).raise_for_status()
        return time.perf_counter() - started

    try:
        while server.poll() is None:
            time.sleep(0.2)
            with suppress(requests.ConnectionError):
                seconds(texts[:1])
                break
        median, slow = np.quantile([1000 * seconds([one]) for one in texts[:200]], [0.5, 0.99])
        print_row("HTTP, one review", f"{median:.0f} ms; 99% within {slow:.0f} ms")
        took = sum(seconds(texts[at : at + 100]) for at in range(0, len(texts), 100))
        print_row("HTTP, 100 a request", f"{len(texts) / took:,.0f} reviews a second")
    finally:
        os.killpg(server.pid, signal.SIGTERM)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    reviews = Case(parser.parse_args().data, "clothing").export().labelled("test")[0][:600]
    del os.environ["GOMP_SPINCOUNT"]  # The commands run as they do for a user.
    print_header("interface", "measured")
    with tempfile.TemporaryDirectory() as folder:
        run(*FMIXBERT, "models", "export", "champion", Path(folder, "export"))
        predict(reviews, Path(folder))
        python(reviews, Path(folder))
    http(reviews)
