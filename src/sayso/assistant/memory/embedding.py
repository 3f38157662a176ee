"""The embedding model: a BERT-style ONNX file and its tokenizer, from a folder or from the hub."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from sayso.assistant.memory.records import NotDownloaded
from sayso.base.errors import SaysoError

Vectors = NDArray[np.float32]

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_ON_THE_HUB = ("tokenizer.json", *_WEIGHTS[:2])
_MAX_TOKENS = 256  # what the default model was made for; its tokenizer file says 128


class Embedder:
    def __init__(self, model: str | Path, *, download: bool) -> None:
        """`model` is a folder, or a name on the hub."""
        weights, vocabulary = _in_folder(model) if isinstance(model, Path) else _from_hub(model, download)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Threads that spin after a query would take the cores from the search that follows it.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            with open(weights, "rb") as file:
                # Vectors of different models cannot be compared, so each is stored with this.
                self.id = hashlib.file_digest(file, "sha256").hexdigest()[:12]
            tokenizer = Tokenizer.from_file(str(vocabulary))
            tokenizer.truncation, tokenizer.padding = Truncation(max_length=_MAX_TOKENS), None
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(str(weights), options, ["CPUExecutionProvider"])
            self._inputs = [input.name for input in self._session.get_inputs()]
            self._embed("")
        except Exception as problem:  # neither library has a base class for its errors
            raise SaysoError(f"{weights} cannot be loaded: {problem}") from None

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Unit vectors. One text at a time: batches gain little on a CPU, and make quantised results vary."""
        return np.stack([self._embed(text) for text in texts])

    def _embed(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: known[name] for name in self._inputs})[0][0]
        vector: Vectors = output.mean(axis=0) if output.ndim == 2 else output
        return (vector / max(float(np.linalg.norm(vector)), 1e-9)).astype(np.float32)


def _in_folder(folder: Path) -> tuple[Path, Path]:
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    if not weights or not (folder / "tokenizer.json").is_file():
        raise SaysoError(f"{folder} must hold tokenizer.json, and model.onnx or onnx/model.onnx")
    return weights, folder / "tokenizer.json"


def _from_hub(name: str, download: bool) -> tuple[Path, Path]:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    # Not hf_hub_download's local_files_only, which still talks to the hub.
    try:
        vocabulary, *weights = (try_to_load_from_cache(name, file) for file in _ON_THE_HUB)
    except (OSError, ValueError) as problem:
        raise SaysoError(f"{name} cannot be looked up: {problem}") from None
    cached = next((path for path in weights if isinstance(path, str)), None)
    if cached and isinstance(vocabulary, str):
        return Path(cached), Path(vocabulary)
    if not download:
        raise NotDownloaded(f"{name} has not been downloaded")
    try:
        vocabulary = hf_hub_download(name, "tokenizer.json")
        try:
            return Path(hf_hub_download(name, _WEIGHTS[0])), Path(vocabulary)
        except errors.RemoteEntryNotFoundError:
            return Path(hf_hub_download(name, _WEIGHTS[1])), Path(vocabulary)
    except Exception as problem:  # the hub's errors, and those of whichever HTTP client it uses
        reason = str(problem.__cause__ or problem).partition("\n")[0]
        raise SaysoError(f"{name} could not be fetched from the hub ({reason})") from None
