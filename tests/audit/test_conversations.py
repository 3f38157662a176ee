"""`sayso log --conversation`, `--project` and `--summary`."""

from contextlib import suppress

import pytest

import sayso
from sayso import ToolCall

ADD = {"readOnlyHint": False, "destructiveHint": False, "openWorldHint": False}


@pytest.fixture
def worked(history, monkeypatch):
    """The ids of two conversations. The later one is in another project."""
    user, ids = history.user, []
    for folder in user.project, user.root / "other":
        (folder / ".git").mkdir(parents=True)
        (folder / "src").mkdir()
        monkeypatch.chdir(folder)
        with sayso.Gate.from_home(user.home, mode="autoEdit") as gate:
            gate.bus.add_approver(
                lambda request: "deny" if "push" in str(request.call.args) else "once", "ada"
            )
            chat = gate.conversation()
            ids.append(chat.id)
            for call in [
                ToolCall.builtin("read", {"file_path": "README.md"}, cwd=folder),
                *[ToolCall.builtin("write", {"file_path": "a.py", "content": "1"}, cwd=folder / "src")] * 2,
                ToolCall.builtin("shell", {"command": "make check > out.txt # \x1b[2J"}, cwd=folder),
                ToolCall.builtin("shell", {"command": "git push"}, cwd=folder),
                ToolCall.builtin("fetch", {"url": "https://docs.example.org/x"}, cwd=folder),
                ToolCall("notes", "add", {"text": "Done"}, ADD),
            ]:
                with suppress(sayso.CallRefused):
                    chat.run_blocking(call, lambda **_: "done")
    return ids


def test_filters(history, worked):
    def found(*args):
        return {(row["conversation"], row["project"]) for row in history.json("log", *args)}

    project, other = str(history.user.project), str(history.user.root / "other")
    assert (
        found("--conversation", worked[0]) == found("--project", f"{project}/src") == {(worked[0], project)}
    )
    assert found("--conversation", "last") == found("--project", ".") == {(worked[1], other)}
    assert found("--conversation", "last", "--project", project) == {(worked[0], project)}
    assert found("--conversation", "' OR 1=1") == found("--project", f"{project}/gone") == set()
    assert "no project" in history.cli("log", "--project", "/", status=2)
    assert "does not go with" in history.cli("log", "--summary", "--follow", status=2)


def test_the_summary_says_what_was_done(history, worked):
    project = history.user.project
    summary = history.json("log", "--conversation", worked[0], "--summary")
    assert summary["files_changed"] == {str(project / "src/a.py"): 2, str(project / "out.txt"): 1}
    assert list(summary["commands"]) == ["make check > out.txt # \x1b[2J"]
    assert (summary["hosts"], summary["other_changes"]) == ({"docs.example.org": 1}, {"notes add": 1})
    assert [summary[count] for count in ("calls", "ran", "asked", "refused")] == [7, 6, 4, 1]
    text = history.cli("log", "--conversation", worked[0], "--summary")
    assert "a.py  (2 times)" in text and "ada answered deny" in text and "\x1b" not in text
    assert "git push" in text.split("Refusals")[1]


def test_an_empty_log_has_an_empty_summary(history):
    assert history.cli("log", "--conversation", "last", "--summary") == "Nothing in the log matches.\n"


@pytest.mark.parametrize(
    "edit", ["conversation = 'x'", "project = NULL", "conversation = NULL, project = NULL"]
)
def test_the_chain_covers_both(history, worked, edit):
    history.cli("log", "--verify")
    history.sql(f"UPDATE audit SET {edit} WHERE seq = 2")
    assert "record 2" in history.cli("log", "--verify", status=1)
