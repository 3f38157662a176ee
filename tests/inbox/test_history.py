"""Rows of the page's history, without a browser."""

import json
import subprocess

from support.gateway import SAYSO
from support.wire import until

from sayso.gate.answers import answer_question
from sayso.inbox.web.history import history_page


def rows(agent, text, show=None):
    return until(lambda: history_page(agent.store, text, show, None)["entries"], text)


def test_a_call_that_was_left_to_the_client_is_not_said_not_to_have_run(agent, owner):
    call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "1"}
    payload = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(agent.project), **call}
    env = owner.env | {"SAYSO_HOOK_RESIDENT": "0"}
    subprocess.run([*SAYSO, "hook", "claude-code"], input=json.dumps(payload), text=True, env=env, check=True)
    assert [row["label"] for row in rows(agent, "no result shell")] == ["no result"]


def test_a_grants_row_is_found_by_its_own_text(agent):
    call = agent.ask("write", principal="bot")
    answer_question(agent.store, call.id, "always_tool", "kim", "cli", uses=2)
    (row,) = rows(agent, "", "events")
    assert rows(agent, f"granted write on files {row['reason']} for bot, by kim", "events") == [row]
