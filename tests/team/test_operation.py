"""What an operator relies on: the webhook, metrics, logs, traces, settings and the drain."""

import base64
import hmac
import json
import subprocess
import sys
import time

import pytest
from support.gateway import rule
from support.http_wire import fetch
from support.postgres import on_postgres
from support.wire import ERAS, ran, text_of, until

KEY = b"0123456789abcdef01234567"
TRACE = "0af7651916cd43dd8448eb211c80319c"
PARENT = f"00-{TRACE}-00f067aa0ba902b7-01"
PROGRAM = """
import contextlib, sayso
with contextlib.suppress(sayso.CallRefused):
    sayso.Gate.from_home(timeout=0).authorize_blocking(sayso.ToolCall(None, "send"))
"""


def hooked(team, site):
    team.user.env["HOOK_SECRET"] = f"whsec_{base64.b64encode(KEY).decode()}"
    hook = f'webhookUrl = "{site.url}/private-path"', 'webhookSecret = "${HOOK_SECRET}"'
    team.settings('publicUrl = "https://sayso.example.com"', *hook)
    return team.replica("--wait", 0)


def metrics(replica):
    lines = fetch(replica.port, "GET", "/metrics")[2].decode().splitlines()
    return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if line[0] != "#"}


def test_the_webhook_is_signed_redacted_retried_and_sent_once_a_question(team, site):
    site.statuses = [503]
    replica, token = hooked(team, site), team.token("bot")
    for tool in ("mock__read", "mock__write", "mock__write"):
        team.post(replica, token, tool, {"path": "a.txt", "password": "hunter2"})
    until(lambda: metrics(replica)['sayso_webhooks_total{result="delivered"}'])
    (first, _), (headers, body) = site.posted
    id, when = headers["webhook-id"], headers["webhook-timestamp"]
    signature = base64.b64encode(hmac.digest(KEY, f"{id}.{when}.".encode() + body, "sha256")).decode()
    assert headers["webhook-signature"] == f"v1,{signature}"
    assert abs(int(when) - time.time()) < 60 and first["webhook-id"] == id
    data = json.loads(body)["data"]
    assert (data["id"], data["principal"], data["tool"]) == (team.questions()[0].id, "bot", "write")
    assert data["args"] == {"path": "a.txt", "password": "[redacted]"} and b"hunter2" not in body
    assert data["inbox"] == "https://sayso.example.com/inbox/"


def test_a_gateway_over_stdio_and_a_program_that_ends_at_once_also_post(team, site):
    address = site.url.replace("127.0.0.1", "localhost")  # a name must be looked up even while Python exits
    team.settings(f'webhookUrl = "{address}"', f'webhookSecret = "{KEY.decode()}"')
    client = team.user.serve("--wait", 0)
    for _ in range(2):
        assert not ran(client.call("mock__write"))
    client.close()
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=team.user.env, capture_output=True, text=True)
    assert done.stderr == ""
    posted = [json.loads(body)["data"] for _, body in site.posted]
    assert [(one["server"], one["tool"]) for one in posted] == [("mock", "write"), (None, "send")]
    assert [one["id"] for one in posted] == [one.id for one in team.questions(2)]


def test_a_stuck_or_refusing_receiver_holds_up_no_call(team, site):
    site.statuses = [404]
    site.answering.clear()
    replica, token = hooked(team, site), team.token("bot")
    assert "pending" in text_of(team.post(replica, token, "mock__write")[2]["result"])
    until(lambda: site.posted)
    assert ran(team.post(replica, token)[2]["result"])
    site.answering.set()
    until(lambda: "HTTP 404" in replica.stderr)
    assert "private-path" not in replica.stderr and len(site.posted) == 1


def test_metrics_logs_and_traces_follow_each_call(team):
    team.user.policy(rule("deny", toolName="delete"))
    replica, token = team.replica("--wait", 0, "--log-format", "json"), team.token("bot")
    traced, own = {"traceparent": PARENT, "tracestate": "a=b"}, {"traceparent": PARENT.replace("0a", "1b")}
    team.post(replica, token, args={"password": "hunter2"}, headers=traced)
    team.post(replica, token, headers=traced, meta=own)
    team.post(replica, token, headers={"traceparent": "nonsense"})
    for tool in ("mock__write", "mock__delete", "mock__unknown"):
        team.post(replica, token, tool)
    assert [call["params"].get("_meta") for call in team.mock.seen("tools/call")] == [traced, own, None]

    lines = [json.loads(line) for line in replica.stderr.splitlines()]
    calls = [
        (one["principal"], one["outcome"], one.get("trace_id")) for one in lines if one["message"] == "call"
    ]
    assert calls[:2] == [("bot", "allowed", TRACE), ("bot", "allowed", TRACE.replace("0a", "1b"))]
    assert calls[2:] == [("bot", outcome, None) for outcome in ("allowed", "pending", "denied")]
    assert "hunter2" not in replica.stderr and token not in replica.stderr
    expected = {
        'sayso_calls_total{server="mock",outcome="allowed"}': 3,
        'sayso_calls_total{server="mock",outcome="denied"}': 1,
        'sayso_call_duration_seconds_bucket{server="mock",status="ok",le="+Inf"}': 3,
        'sayso_call_duration_seconds_count{server="mock",status="ok"}': 3,
        "sayso_questions_total": 1,
        "sayso_open_questions": 1,
        "sayso_ready": 1,
    }
    assert expected.items() <= metrics(replica).items()


@on_postgres
@pytest.mark.parametrize("era", ERAS)
def test_a_drain_finishes_running_calls_and_hands_on_held_ones(team, era):
    team.settings("drainDelay = 1.5")
    token, leaving, staying = team.token("bot"), team.replica(), team.replica()
    client = leaving.client(era, token=token)
    held = client.start_call("mock__write")
    team.questions()
    running = client.start_call("mock__read", {"sleep": 4})
    until(team.mock.calls)
    leaving.process.terminate()
    until(lambda: not team.is_ready(leaving))
    assert team.post(leaving, token)[0] == 200
    assert "pending" in text_of(client.result(held))
    assert team.post(leaving, token)[0] == 503
    assert ran(client.result(running))
    assert leaving.process.wait(30) == 0
    team.user.approve()
    assert ran(team.post(staying, token, "mock__write")[2]["result"])
    assert [row["status"] for row in team.user.json("log", "--tool", "read")] == ["ok", "ok"]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        (['oidcIsuer = "x"'], "Did you mean 'oidcIssuer'"),
        (['oidcIssuer = "https://id.example.com"'], "needs publicUrl"),
        (['publicUrl = "sayso.example.com"'], "publicUrl must look like"),
        (['publicUrl = "https://a.example.com"', 'oidcIssuer = "http://id.example.com"'], "must use https"),
        (['webhookUrl = "http://127.0.0.1:1/"'], "needs webhookSecret"),
        (['webhookUrl = "http://127.0.0.1:1/"', 'webhookSecret = "short"'], "at least 16 bytes"),
        (['databaseUrl = "${NOT_SET}"'], "NOT_SET is not set"),
    ],
)
def test_bad_settings_stop_the_start(team, settings, complaint):
    team.settings(*settings)
    said = team.user.cli("serve", "--http", "127.0.0.1:0", "--log-format", "json", status=2).stderr
    assert complaint in json.loads(said)["message"]
