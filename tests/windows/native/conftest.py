import pytest


@pytest.fixture(autouse=True)
def scratch_folders(scratch_home, tmp_path, monkeypatch):
    """No test sees the machine's own admin rules, or a real client's files."""
    monkeypatch.setenv("PROGRAMDATA", str(tmp_path / "ProgramData"))
    monkeypatch.setenv("LOCALAPPDATA", str(scratch_home))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "GEMINI_CLI_TRUSTED_FOLDERS_PATH"):
        monkeypatch.delenv(name, raising=False)
