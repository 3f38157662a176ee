"""The default embedding model, in a folder, for tests that cannot reach the hub."""

import sys

from support import peers

NAME = "Xenova/all-MiniLM-L6-v2"
FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_FOLDER = peers.CACHE / "all-MiniLM-L6-v2"
_DOWNLOAD = f"""
from huggingface_hub import hf_hub_download
for file in {FILES}:
    hf_hub_download({NAME!r}, file, local_dir=".")
"""


def folder():
    return peers.installed(_FOLDER, [sys.executable, "-c", _DOWNLOAD])
