"""What the web inbox refuses, and where its token goes."""

import http.client
import json
import os
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest

from sayso.state.audit.chain import entries


def request(url, body=None, **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=30)
    connection.request("GET" if body is None else "POST", f"{parts.path}?{parts.query}", body, headers)
    with connection.getresponse() as response:
        response.text = response.read().decode()
    connection.close()
    return response


def test_only_the_token_from_the_right_host_and_origin_answers(agent, web):
    call = agent.ask("write")
    url, once, good = f"{web.url}api/questions/{call.id}", '{"answer":"once"}', f"Bearer {web.token}"
    for path in (
        "state",
        "history",
        "tools",
        "grants",
        "conversation",
        f"questions/{call.id}",
        f"state?token={web.token}",
    ):
        assert request(f"{web.url}api/{path}").status == 401
    assert request(f"{web.url}api/grants/g1/revoke", "{}").status == 401
    assert request(url, once, Authorization=f"{good}0").status == 401
    for wrong in ({"Host": "other.example"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
        assert request(url, once, Authorization=good, **wrong).status == 403
        assert request(web.url, **wrong).status == 403
    assert agent.waiting() == {call.id}
    assert request(url, once, Authorization=good, Origin=web.url.rstrip("/")).status == 200
    assert call.result(20) == "allowed"
    assert request(url, once, Authorization=good).status == 409

    page = request(web.url)
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert request(f"{web.url}../app.py").status == 404

    # Even a call that carries the token leaves no copy of it.
    leak = agent.ask("write", {"text": web.token})
    request(f"{web.url}api/questions/{leak.id}", '{"answer":"deny"}', Authorization=good)
    assert leak.result(20) == "denied"
    assert [row.args for row in entries(agent.store.audit.log())] == ["{}", '{"text":"[redacted]"}']


def test_bad_requests_say_why_and_answer_nothing(agent, web):
    call = agent.ask("write")
    for body, status, cause in [
        (b"\xff", 400, "malformed"),
        ("[]", 400, "Expected `object`"),
        ('{"answer":"yes"}', 409, "Use one of: deny, once"),
        ('{"answer":"always_reads"}', 409, "would not take effect"),
        ('{"answer":"once","uses":"2"}', 409, "takes no limit"),
        ('{"answer":"always_tool","uses":"0"}', 409, "not a number of calls"),
        ('{"answer":"always_tool","time":"-1"}', 409, "not a duration"),
        ('{"answer":"session","everyone":true}', 409, "cannot be for everyone"),
        ('{"answer":"once","message":"x"}', 409, "only a denial"),
        ('{"answer":"always_tool","minutes":5}', 400, "unknown field `minutes`"),
        (" " * 20_000, 413, "too large"),
    ]:
        response = request(f"{web.url}api/questions/{call.id}", body, Authorization=f"Bearer {web.token}")
        assert (response.status, cause in json.loads(response.text)["error"]) == (status, True), response.text
    assert request(f"{web.url}api/history?before=x", Authorization=f"Bearer {web.token}").status == 400
    assert agent.waiting() == {call.id}

    again = [sys.executable, "-m", "sayso", "inbox", "--web", "--port", str(urlsplit(web.url).port)]
    taken = subprocess.run(again, capture_output=True, text=True)
    assert (taken.returncode, "cannot listen" in taken.stderr) == (1, True)


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_the_browser_gets_a_link_that_works_once_and_no_file_gets_the_token(agent, web, tmp_path):
    browser, seen = tmp_path / "browser", tmp_path / "seen"
    browser.write_text(f'#!/bin/sh\n(echo "$1"; env) > {seen}.part && mv {seen}.part {seen}\n')
    browser.chmod(0o755)
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "sayso", "inbox", "--web"]
    with subprocess.Popen(command, stdout=theirs, env={**os.environ, "BROWSER": str(browser)}) as process:
        try:
            with open(ours) as terminal:
                url, token = terminal.readline().split()[-1].split("#token=")
                while not seen.exists():
                    time.sleep(0.02)
            link = seen.read_text().split("\n")[0]
            assert request(f"{url}open/guess").status == 410
            assert request(link).headers["location"] == f"/#token={token}"
            assert request(link).status == 410
        finally:
            process.terminate()
            os.close(theirs)
    assert token != web.token
    for file in (seen, *filter(os.path.isfile, agent.home.rglob("*"))):
        assert token.encode() not in file.read_bytes()
