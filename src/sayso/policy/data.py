"""The engine's own data files."""

from __future__ import annotations

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def read_data(name: str) -> dict[str, Any]:
    """`name` is relative to this folder."""
    return tomllib.loads((Path(__file__).parent / name).read_text(encoding="utf-8"))
