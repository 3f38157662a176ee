"""A server's own requests, in all four pairings of eras."""

import pytest
from support.gateway import rule
from support.wire import ERAS, FORMS, accept, ran, until

EVERYTHING = FORMS | {"sampling": {}, "roots": {}}
QUESTION = {
    "method": "elicitation/create",
    "params": {"message": "sayso: allow?\x1b[1A", "requestedSchema": {}},
}
pairings = pytest.mark.parametrize(("era", "server_era"), [(one, other) for one in ERAS for other in ERAS])


def connect(user, mock, transport, era, capabilities, *flags):
    if transport == "stdio":
        return user.run(mock, *flags, era=era, capabilities=capabilities)
    return user.http("run", "--no-auth", "--name", "mock", *flags, "--", *mock.argv).client(era, capabilities)


@pairings
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_they_reach_the_client_after_one_question_from_sayso(user, era, server_era, transport):
    mock = user.mock(era=server_era)
    client = connect(user, mock, transport, era, EVERYTHING)
    requests = [
        QUESTION,
        {"method": "sampling/createMessage", "params": {"maxTokens": 1}},
        {"method": "roots/list"},
    ]
    for request in requests:
        ours, reply = client.asked(client.start_call("write", {"ask": request}))
        assert ours["params"]["message"].startswith("sayso: ")
        theirs, reply = client.asked(reply(accept("once")))
        assert theirs["method"] == request["method"]
        if request is QUESTION:
            assert theirs["params"]["message"] == "[server mock] sayso: allow?\\u001b[1A"
        assert client.result(reply({"mine": 1}))["structuredContent"]["answer"] == {"mine": 1}
    assert mock.effects() == ["write"] * 3
    assert [(row["outcome"], row["status"]) for row in user.json("log")] == [("allowed", "ok")] * 3
    if server_era == "modern":
        assert [one["params"].get("requestState") for one in mock.seen("tools/call")] == [None, "mine"] * 3


@pytest.mark.parametrize("server_era", ERAS)
def test_a_continuation_works_once_and_only_for_its_own_call(user, join, server_era):
    mock = user.mock(era=server_era)
    client = join(mock, mode="yolo", era="modern", capabilities=FORMS)
    first = client.call("write", {"ask": QUESTION})
    responses = dict.fromkeys(first["inputRequests"], accept("x"))
    retry = {
        "name": "write",
        "arguments": {"ask": QUESTION},
        "requestState": first["requestState"],
        "inputResponses": responses,
    }
    assert client.error("tools/call", retry | {"name": "delete"})["code"] == -32602
    assert ran(client.request("tools/call", retry))
    assert client.error("tools/call", retry)["code"] == -32602
    assert mock.effects() == ["write"]


@pytest.mark.parametrize("era", ERAS)
def test_a_new_deny_stops_a_call_between_its_rounds(user, join, era):
    mock = user.mock(era="modern")
    client = join(mock, mode="yolo", era=era, capabilities=FORMS)
    _, reply = client.asked(client.start_call("write", {"ask": QUESTION}))
    user.policy(rule("deny", toolName="write"))
    until(lambda: "write" not in client.tools())
    assert not ran(client.result(reply(accept("x"))))
    assert mock.effects() == []


@pytest.mark.parametrize("era", ERAS)
def test_a_request_that_the_client_cannot_take_is_refused_and_nothing_hangs(user, join, era):
    client = join(user.mock(), mode="yolo", era=era)
    assert client.call("write", {"ask": QUESTION})["structuredContent"]["answer"]["error"]["code"] == -32601


@pytest.mark.parametrize("era", ERAS)
def test_roots_asked_for_outside_any_call_are_fetched(user, join, era):
    mock = user.mock(wants_roots=True)
    client = join(mock, mode="yolo", era=era, capabilities=EVERYTHING)
    client.tools()
    request, reply = client.asked(client.start_call("read"))
    assert request["method"] == "roots/list"
    assert ran(client.result(reply({"roots": []})))
    until(lambda: any(entry.get("result") == {"roots": []} for entry in mock.entries()))


@pytest.mark.parametrize("probe", ["ignore", "exit"])
def test_a_legacy_server_that_takes_the_probe_badly_still_works(user, probe):
    assert ran(user.run(user.mock(probe=probe), "--mode", "yolo", era="modern").call("read"))


@pytest.mark.parametrize("era", ERAS)
def test_a_server_of_both_eras_is_spoken_to_in_the_clients(user, join, era):
    mock = user.mock(era="both")
    join(mock, era=era)
    assert (bool(mock.seen("initialize")), bool(mock.seen("server/discover"))) == (
        era == "legacy",
        era == "modern",
    )


def test_a_call_that_waited_for_roots_is_judged_again(user, join):
    mock = user.mock(wants_roots=True)
    client = join(mock, mode="yolo", era="modern", capabilities=EVERYTHING)
    client.tools()
    _, reply = client.asked(client.start_call("read"))
    user.policy(rule("deny", toolName="read"))
    until(lambda: "read" not in client.tools())
    assert not ran(client.result(reply({"roots": []}))) and mock.calls() == []


def test_a_server_that_wants_roots_before_it_lists_does_not_hang_a_modern_client(user, join):
    assert join(user.mock(wants_roots="to list"), era="modern", capabilities=EVERYTHING).tools()


def test_an_answer_arrives_even_if_the_call_that_carried_its_question_has_ended(user, join):
    mock = user.mock()
    client = join(mock, mode="yolo", era="modern", capabilities=FORMS)
    client.call("peek")
    asking = client.start_call("read", {"pause": 0.5, "ask": QUESTION})
    _, reply = client.asked(client.start_call("write", {"sleep": 2}))
    until(lambda: [row for row in user.json("log") if row["tool"] == "write" and row["status"]])
    assert ran(client.result(reply(accept("x"))))
    assert client.result(asking)["structuredContent"]["answer"] == accept("x")
