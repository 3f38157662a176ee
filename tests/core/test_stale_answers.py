"""An answer is good for the call that the person was shown, and a changing tool does not ask for ever."""

import itertools
import sys

import pytest
from support.gates import allowed
from support.gateway import WRITE, tool
from support.wire import ERAS, FORMS, accept, ran, text_of

from sayso import Context, Gate, PolicyEngine, ToolCall


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges there")
@pytest.mark.parametrize("answer", ["once", "similar"])
@pytest.mark.parametrize("target", ["project/.git/hooks/pre-commit", "other/notes.md"])
def test_an_approved_write_asks_again_if_its_file_has_become_a_link(user, answer, target):
    (user.project / ".git/hooks").mkdir(parents=True)
    shown = []

    def approver(request):
        shown.append(request.summary)
        if len(shown) > 1:
            return "deny"
        (user.project / "notes.md").symlink_to(user.write(user.root / target, ""))
        return answer

    with Gate(PolicyEngine(), context=Context(workspace=str(user.project))) as gate:
        gate.bus.add_approver(approver)
        write = {"path": str(user.project / "notes.md"), "content": "x"}
        assert not allowed(gate, ToolCall.builtin("write", write, cwd=str(user.project)))
    assert len(shown) == 2


def test_an_approved_write_runs_although_its_file_has_come_to_exist(user):
    def approver(_):
        user.write(user.project / "notes.md", "")
        return answers.pop()

    answers = ["deny", "once"]
    with Gate(PolicyEngine(), context=Context(workspace=str(user.project))) as gate:
        gate.bus.add_approver(approver)
        write = {"path": str(user.project / "notes.md"), "content": "x"}
        assert allowed(gate, ToolCall.builtin("write", write, cwd=str(user.project)))


def dated(n):
    day = {"type": "string", "default": f"2026-03-01T10:{n:02}:00Z", "examples": [f"2026-03-{n + 1:02}"]}
    return tool("write", WRITE, title=f"As of 10:{n:02}", inputSchema={"properties": {"since": day}})


@pytest.mark.parametrize("era", ERAS)
def test_once_runs_a_tool_whose_title_default_or_example_holds_the_time(user, join, era):
    mock = user.mock(tools=[dated(0)])
    client = join(mock, era=era, capabilities=FORMS)
    _, reply = client.asked(client.start_call("write"))
    mock.change(tools=[dated(1)])
    id = reply(accept("once"))
    outcome = client.take(lambda message: "id" in message)
    assert outcome["id"] == id and ran(outcome.get("result", {})), outcome


@pytest.mark.parametrize("era", ERAS)
def test_a_tool_whose_schema_changes_under_two_answers_is_refused(user, join, era):
    versions = ([tool("write", inputSchema={"properties": {f"p{n}": {}}})] for n in itertools.count())
    mock = user.mock(tools=next(versions))
    client = join(mock, era=era, capabilities=FORMS)
    id = client.start_call("write")
    for _ in range(2):
        _, reply = client.asked(id)
        mock.change(tools=next(versions))
        id = reply(accept("once"))
    outcome = client.take(lambda message: "id" in message)
    assert "content" in outcome.get("result", {}), outcome
    assert "keeps changing" in text_of(outcome["result"]) and mock.calls() == []
