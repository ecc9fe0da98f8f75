"""The second paper's baselines, which read words: TextCNN, LSTM and BiLSTM."""

import json
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from .classifier import Classifier
from .packing import Packing, TokenIds

DESCRIPTION = "words.json"
_WEIGHTS = "model.safetensors"
_UNKNOWN = 0
_WINDOWS, _FILTERS, _STATE, _DROPOUT = (3, 4, 5), 100, 128, 0.5
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+(?:'[^\W{_UNSPACED}]+)?|\S")


def words_of(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).lower().replace("’", "'"))


class _Convolutions(nn.Module):
    """Kim's TextCNN: each filter's strongest match anywhere in the text."""

    width = len(_WINDOWS) * _FILTERS

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.filters = nn.ModuleList(nn.Conv1d(inputs, _FILTERS, size) for size in _WINDOWS)

    def forward(self, vectors: Tensor, packing: Packing) -> Tensor:
        # The texts lie in one row, with enough zeros after each that no window reaches the next.
        gap, owners = max(_WINDOWS) - 1, packing.owners.to(vectors.device)
        places = torch.arange(len(vectors), device=vectors.device) + gap * owners
        row = vectors.new_zeros(len(vectors) + gap * len(packing.lengths), vectors.shape[1])
        row = row.index_copy(0, places, vectors).T
        matches = torch.cat([one(row)[:, places] for one in self.filters]).T.relu()
        strongest = matches.new_zeros(len(packing.lengths), self.width)
        return strongest.scatter_reduce(0, owners[:, None].expand_as(matches), matches, "amax")


class _Recurrence(nn.Module):
    """An LSTM's state after the last word; in both directions, also that after the first."""

    def __init__(self, inputs: int, directions: int) -> None:
        super().__init__()
        self.width = directions * _STATE
        self.readers = nn.ModuleList(nn.LSTM(inputs, _STATE) for _ in range(directions))

    def forward(self, vectors: Tensor, packing: Packing) -> Tensor:
        # Padding comes after the state that is taken, so it changes nothing.
        texts = vectors.split(packing.lengths.tolist())
        ends = packing.lengths - 1, torch.arange(len(texts))
        states = [
            reader(pad_sequence([one.flip(0) if backwards else one for one in texts]))[0][ends]
            for backwards, reader in enumerate(self.readers)
        ]
        return torch.cat(states, 1)


class WordClassifier(Classifier):
    def __init__(
        self,
        network: str,
        vocabulary: Sequence[str],
        width: int,
        classes: Sequence[str],
        max_length: int,
    ) -> None:
        super().__init__(classes, max_length)
        self.network = network
        self.ids = {word: at for at, word in enumerate(vocabulary, start=_UNKNOWN + 1)}
        self.word_table = nn.Embedding(len(vocabulary) + 1, width, padding_idx=_UNKNOWN)
        self.reader = (
            _Convolutions(width)
            if network == "textcnn"
            else _Recurrence(width, {"lstm": 1, "bilstm": 2}[network])
        )
        self.output = nn.Linear(self.reader.width, len(classes))
        self.to(self.device).eval()

    @classmethod
    def load(cls, folder: Path) -> Self:
        classifier = cls(**json.loads((folder / DESCRIPTION).read_bytes()))
        classifier.load_state_dict(load_file(folder / _WEIGHTS))
        return classifier

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        description = {
            "network": self.network,
            "vocabulary": list(self.ids),
            "width": self.word_table.embedding_dim,
            "classes": self.classes,
            "max_length": self.max_length,
        }
        (folder / DESCRIPTION).write_text(json.dumps(description))
        # On CUDA an LSTM's weights share one buffer, which safetensors refuses.
        weights = {name: one.to("cpu", copy=True) for name, one in self.state_dict().items()}
        save_file(weights, folder / _WEIGHTS)

    @property
    def last_layer(self) -> nn.Linear:
        return self.output

    def encode(self, texts: Sequence[str]) -> list[TokenIds]:
        return [
            self._shortened([self.ids.get(word, _UNKNOWN) for word in words_of(text)] or [_UNKNOWN])
            for text in texts
        ]

    def forward(self, ids: Tensor, packing: Packing) -> Tensor:
        features = self.reader(self.word_table(ids.to(self.device)), packing)
        logits: Tensor = self.output(functional.dropout(features, _DROPOUT, self.training))
        return logits
