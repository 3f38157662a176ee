"""An answer belongs to the caller whose question it was."""

import pytest
from support.gates import allowed
from support.wire import ERAS, FORMS, accept, ran

from sayso import Gate, ToolCall


@pytest.mark.parametrize("answered_in", ["the form", "the inbox"])
def test_a_session_grant_goes_to_the_gateway_that_asked_last(user, answered_in):
    mock = user.mock()
    first = user.run(mock, "--wait", 0)
    assert not ran(first.call("write"))
    second = user.run(mock, capabilities=FORMS)
    id = second.start_call("write")
    _, reply = second.asked(id)
    if answered_in == "the form":
        reply(accept("session"))
    else:
        user.cli("approve", user.json("pending")[-1]["id"], "--as", "session")
    assert ran(second.result(id))
    assert not ran(first.call("write", {"n": 1}))
    assert ran(second.call("write", {"n": 2}))


def test_a_late_once_for_one_folder_does_not_serve_the_same_script_in_another(user, monkeypatch):
    def runs_in(folder):
        folder.mkdir(exist_ok=True)
        monkeypatch.chdir(folder)
        with Gate.from_home(user.home, timeout=0) as gate:
            return allowed(gate, ToolCall("files", "write", {"path": "notes.md"}))

    monkeypatch.setattr("sys.argv", [str(user.root / "script.py")])
    assert not runs_in(user.root / "a")
    user.approve()
    assert not runs_in(user.root / "b")
    assert runs_in(user.root / "a")


@pytest.mark.parametrize("era", ERAS)
def test_once_runs_a_tool_whose_description_holds_the_time_of_day(user, join, era):
    mock = user.mock(dated=True)
    client = join(mock, era=era, capabilities=FORMS)
    id = client.start_call("write")
    _, reply = client.asked(id)
    id = reply(accept("once"))
    outcome = client.take(
        lambda message: message.get("method") == "elicitation/create" or "result" in message
    )
    assert outcome["id"] == id and ran(outcome.get("result", {})), outcome
    assert mock.calls() == ["write"]
