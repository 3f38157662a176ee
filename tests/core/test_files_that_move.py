"""Files of the home are renamed or deleted under a running gateway."""

import shutil
import sys
import time

import pytest
from support.gateway import rule
from support.wire import FORMS, ran, until

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="Windows does not let go of open files"),
]


def let_it_notice():
    """A gateway looks at its files every few milliseconds, not at every call."""
    time.sleep(0.1)


def test_a_deny_holds_while_its_file_is_saved_after_another_was_deleted(user, join):
    other = user.policy(rule("deny", toolName="peek"), name="other.toml")
    policy = user.policy(rule("deny", toolName="delete"))
    mock = user.mock()
    client = join(mock, mode="yolo")
    other.unlink()
    until(lambda: "peek" in client.tools())
    policy.rename(policy.with_suffix(".toml~"))  # as an editor does before it writes the new text
    time.sleep(0.02)
    assert not ran(client.call("delete")) and mock.calls() == []


@pytest.mark.parametrize("how", ["renamed", "deleted"])
def test_no_call_goes_unlogged_when_the_journal_folder_is_gone(user, how):
    client = user.run(user.mock(), "--mode", "yolo")
    assert ran(client.call("write", {"n": -1}))
    (user.home / "journal").rename(user.root / "aside")
    if how == "deleted":
        shutil.rmtree(user.root / "aside")
    let_it_notice()
    done = {n for n in range(5) if ran(client.call("write", {"n": n}))}
    client.close()
    assert done <= {row["args"]["n"] for row in user.json("log") if row["outcome"] == "allowed"}


@pytest.mark.parametrize("files", [["state.db-wal"], ["state.db-wal", "state.db-shm"]], ids=" and ".join)
def test_no_unlisted_grant_works_when_the_write_ahead_log_is_deleted(user, files):
    client = user.run(user.mock(), "--wait", 0)
    assert not ran(client.call("write"))
    user.approve("--as", "always_tool")
    assert ran(client.call("write"))
    for name in files:
        (user.home / name).unlink()
    let_it_notice()
    listed = user.cli("grants", "--json", status=None)
    works = ran(client.call("write", {"n": 1}))
    assert not works or (listed.returncode == 0 and '"write"' in listed.stdout)


def test_the_list_of_grants_agrees_with_what_runs_when_the_sessions_folder_is_deleted(user):
    client = user.run(user.mock(), era="modern", capabilities=FORMS)
    assert ran(client.call_answering("session", "write"))
    shutil.rmtree(user.home / "sessions")
    let_it_notice()
    works = ran(client.call("write", {"n": 1}))
    assert bool(user.json("grants")) == works


def test_a_revoked_grant_stops_working_when_the_logs_index_was_deleted(user):
    client = user.run(user.mock(), "--wait", 0)
    assert not ran(client.call("write"))
    user.approve("--as", "always_tool")
    assert ran(client.call("write"))
    (user.home / "state.db-shm").unlink()
    user.cli("revoke", user.json("grants")[0]["id"])
    assert not ran(client.call("write", {"n": 1}))
