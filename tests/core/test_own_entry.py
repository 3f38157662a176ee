"""A client's file may list `sayso serve` itself. Only that entry is left out."""

import json
import sys

import pytest
from support.gateway import SAYSO


@pytest.mark.parametrize(
    "words", [["serve", "--project", "sayso"], ["--name", "sayso", "serve"]], ids=" ".join
)
def test_a_server_whose_arguments_mention_sayso_is_served(user, words):
    mock = user.mock()
    servers = {
        "mock": {"command": sys.executable, "args": [*mock.argv[1:], *words]},
        "itself": {"command": SAYSO[0], "args": [*SAYSO[1:], "serve"]},
    }
    client = user.serve("--config", user.write(user.root / "mcp.json", json.dumps({"mcpServers": servers})))
    assert client.tools() == ["mock__read", "mock__peek", "mock__write", "mock__delete"]
    assert len(mock.pids()) == 1
