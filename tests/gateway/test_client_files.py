"""`serve --config` with a client's own file, and the folder of the admin's rules."""

import json
import os

import pytest

from sayso.base.errors import FileError
from sayso.state.config import sources
from sayso.state.config.admin_folder import windows_writers
from sayso.state.config.servers import OAuth
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options


@pytest.fixture
def load(tmp_path):
    def load(entry, name="mcp.json", **more):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({"servers": {"s": entry}, **more}))
        return Snapshot.load(Options(home=tmp_path / "home", folder=tmp_path, config=path))

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_env_file_is_read_as_people_write_it_and_env_wins(load, tmp_path, encoding):
    lines = [
        "# keys",
        "export A = 1 # one",
        'B="two\\nlines # kept"',
        "C='pa$$word'",
        "D=a#b",
        "E=",
        "F=file",
    ]
    (tmp_path / ".env").write_bytes("\r\n".join([*lines, 'G="x', 'y"']).encode(encoding))
    entry = {"command": "x", "envFile": "${workspaceFolder}/.env", "env": {"F": "env"}}
    expected = {
        "A": "1",
        "B": "two\nlines # kept",
        "C": "pa$$word",
        "D": "a#b",
        "E": "",
        "F": "env",
        "G": "x\ny",
    }
    assert load(entry).server("s").env == expected


def test_a_missing_env_file_is_named(load):
    with pytest.raises(FileError, match=r"gone\.env.*cannot be read"):
        load({"command": "x", "envFile": "gone.env"}).server("s")


def test_a_bare_variable_is_filled_in_for_gemini_and_gets_a_notice_elsewhere(load, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    entry = {"command": "x", "args": ["echo $HOME"], "env": {"A": "Bearer $TOKEN", "B": "pa$$word"}}
    gemini, other = load(entry, ".gemini/settings.json"), load(entry)
    assert gemini.server("s").env == {"A": "Bearer secret", "B": "pa$$word"} and not gemini.notices
    assert other.server("s").env == entry["env"]
    assert [notice.endswith("write ${TOKEN}.") for notice in other.notices] == [True]


def test_an_input_comes_from_its_default_or_from_the_variable_that_the_error_names(load, monkeypatch):
    entry = {
        "command": "x",
        "args": ["${input:api-key}", "${input:region}", "${workspaceFolderBasename}", 80],
    }
    inputs = [{"id": "api-key", "password": True}, {"id": "region", "default": "eu"}]
    with pytest.raises(FileError, match="Set the variable SAYSO_INPUT_API_KEY"):
        load(entry, inputs=inputs).server("s")
    monkeypatch.setenv("SAYSO_INPUT_API_KEY", "secret")
    snapshot = load(entry, inputs=inputs)
    assert snapshot.server("s").args == ("secret", "eu", snapshot.options.folder.name, "80")
    with pytest.raises(FileError, match="only the client can fill in"):
        load({"command": "${config:python.path}"}).server("s")


def test_each_clients_words_for_oauth_are_understood(load):
    url = "https://mcp.example.com"
    claude = load({"url": url, "oauth": {"clientId": "a", "callbackPort": 8765}, "headersHelper": "x"})
    assert claude.server("s").oauth == OAuth(client_id="a", redirect_uri="http://localhost:8765/callback")
    assert "headersHelper of s is not applied" in claude.notices[0]
    cursor = load({"url": url, "auth": {"CLIENT_ID": "a", "scopes": ["read"]}})
    assert cursor.server("s").oauth == OAuth(client_id="a", scopes=("read",))


@pytest.mark.skipif(os.name != "posix", reason="it sets modes")
@pytest.mark.parametrize("open_place", [".", "sayso", "sayso/policies", "sayso/policies/rules.toml"])
def test_admin_rules_that_others_can_change_are_refused_until_that_is_mended(
    tmp_path, monkeypatch, open_place
):
    rules = tmp_path / "sayso/policies/rules.toml"
    rules.parent.mkdir(parents=True)
    rules.write_text('[[rule]]\ntoolName = "x"\ndecision = "allow"\n')
    for path in (rules, *rules.parents[:3]):
        path.chmod(0o755)
    monkeypatch.setattr(sources, "system_folder", lambda: tmp_path / "sayso")
    options = Options(home=tmp_path / "home", folder=tmp_path)
    (tmp_path / open_place).chmod(0o775)
    with pytest.raises(FileError, match=f"other users can write.*chmod go-w {tmp_path / open_place}$"):
        Snapshot.load(options)
    (tmp_path / open_place).chmod(0o755)
    assert [source.path for source in Snapshot.load(options).sources] == [rules]


@pytest.mark.parametrize(
    ("descriptor", "writers"),
    [
        ("O:BAD:PAI(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;0x1200a9;;;BU)(A;OICIIO;GA;;;CO)", []),
        (
            "O:BAD:AI(A;OICIID;FA;;;BA)(A;OICIID;0x1200a9;;;BU)(A;CIID;DCLCRPCR;;;BU)",
            ["BU"],
        ),  # as in ProgramData
        ("O:S-1-5-21-1-2-3-1002D:(A;;FA;;;BA)", ["S-1-5-21-1-2-3-1002"]),
        ("O:SYD:(D;;FA;;;WD)(A;;0x1301bf;;;AU)", ["AU"]),
        ("O:SYD:NO_ACCESS_CONTROL", ["WD"]),
    ],
)
def test_a_windows_access_list_shows_who_else_can_write(descriptor, writers):
    assert windows_writers(descriptor) == writers
