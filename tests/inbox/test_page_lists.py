"""Tools, Grants and History, in Chromium and Firefox, against what live calls meet."""

from support.gateway import READ, WRITE, rule, tool
from support.wire import ran, until

from sayso.gate.answers import answer_question

WITH_PATH = {"inputSchema": {"type": "object", "properties": {"path": {"type": "string"}}}}
QUIET = "[inbox]\nnotify = false\n"


def fates(server):
    return f'[data-server="{server}"] .badge'


def grant(agent, client, name, answer, args=None, **limits):
    id = client.start_call(name, args)
    (question,) = until(lambda: [one for one in agent.store.questions.open() if one.attended])
    made = answer_question(agent.store, question.id, answer, "someone", "cli", **limits)
    assert ran(client.result(id))
    return made


def test_tools_follow_the_config_and_agree_with_live_calls(agent, owner, web, page):
    server = owner.mock(tools=[tool("read", READ), tool("write", WRITE, **WITH_PATH), tool("delete")])
    owner.cli("trust")
    owner.config(QUIET, server.table())
    client = owner.serve("--wait", "0")
    client.tools()
    page.open(web.link)
    page.click("Tools")
    page.expect_all(fates("mock"), ["asks"] * 3)
    assert page.texts(fates("Built-in tools"))[:3] == ["runs", "up to the client", "asks"]

    reads = "[mcpServers.mock.annotations.delete]\nreadOnlyHint = true\nopenWorldHint = false\n"
    for config, wanted in [
        (server.table(trustAnnotations=True) + reads, ["runs", "asks", "runs"]),
        (server.table(trust=True), ["runs"] * 3),
    ]:
        owner.config(QUIET, config)
        page.expect_all(fates("mock"), wanted)
        assert [ran(client.call(f"mock__{name}")) for name in ("read", "write", "delete")] == [
            one == "runs" for one in wanted
        ]

    owner.policy('[[rule]]\nargs.path.under = "/etc"\ndecision = "deny"\n')
    page.click("Tools")
    page.expect_all(fates("mock"), ["runs", "depends", "runs"])
    owner.config(QUIET, server.table(disabled=True))
    page.click("Tools")
    page.expect('[data-server="mock"]', "disabled")
    assert page.texts(fates("mock")) == []


def test_one_server_in_two_folders_has_its_own_tools_and_grants(agent, owner, web, page):
    server, blog = owner.mock(), owner.root / "blog"
    blog.mkdir()
    flags = "run", "--name", "mock", "--cwd", "."
    shop_client = owner.start(*flags, "--trust-annotations", "--", *server.argv).open()
    blog_client = owner.start(*flags, "--", *server.argv, cwd=blog).open()
    in_shop, in_blog = (grant(agent, one, "write", "always_tool") for one in (shop_client, blog_client))
    session = grant(agent, shop_client, "delete", "session")
    page.open(web.link)
    page.click("Tools")
    page.expect_all(fates("mock"), ["runs", "runs", "runs", "depends"])
    page.expect(
        '[data-server="mock"]', f"Grant {in_shop.id}", f"Calls of one session run, by grant {session.id}"
    )
    page.choose("Project of the tools", str(blog))
    page.expect_all(fates("mock"), ["asks", "asks", "runs", "asks"])

    page.click("Grants")
    page.expect(
        "#grants tbody tr:nth-child(1)", in_shop.id, str(agent.project), "Every call of write on mock"
    )
    page.expect("#grants tbody tr:nth-child(2)", in_blog.id, str(blog))
    assert page.texts(".dead") == []
    owner.start(*flags, "--", *server.argv, "--new-flag", cwd=blog).open().tools()
    page.fill("Search the grants", "write blog")
    page.expect("#grants tbody", "another command")
    assert len(page.texts("#grants tbody tr")) == 1
    page.click("Revoke")
    page.expect("#grants tbody", "Ended")
    page.fill("Search the grants", "mock")
    page.choose("Project of the grants", str(agent.project))
    page.until(lambda: len(page.texts("#grants tbody tr")) == 2)
    assert in_blog.id not in page.text("#grants tbody") and page.texts(".dead") == []


def test_tools_warn_of_a_project_to_trust_again_and_a_broken_policy_blocks_no_answer(agent, owner, web, page):
    rules = owner.write(agent.project / ".sayso/policies/rules.toml", rule("allow", toolName="a"))
    owner.cli("trust")
    owner.write(rules, rule("allow", toolName="b"))
    call = agent.ask("write")
    page.open(web.link)
    page.click("Tools")
    page.expect("#tools-warnings", "not as they were when you trusted it", "sayso trust")
    agent.rules("[[rule]]\ndecison = 1\n")
    page.click("Tools")
    page.expect("#tools-warnings", "rules.toml:2", "last good policy")
    page.click("Questions")
    page.click("Deny")
    assert call.result(20) == "denied"


def test_history_tells_each_call_as_it_happened(agent, owner, web, page):
    assert not ran(owner.run(owner.mock(), "--wait", "0").call("delete"))
    answer_question(agent.store, agent.waiting().pop(), "deny", "someone", "cli")
    agent.ask("remove").cancel()
    until(lambda: not agent.waiting())
    widened = agent.ask("write", principal="build-bot")
    answer_question(
        agent.store, widened.id, "always_tool", "on-call", "web", seconds=3600, uses=5, everyone=True
    )
    assert widened.result(20) == "allowed"
    page.open(web.link)
    page.click("History")
    page.expect("#history-list summary")
    rows = {row.split()[1]: row for row in page.texts("#history summary")}
    assert rows["delete"].startswith("denied") and "from test-client, by someone" in rows["delete"]
    assert rows["remove"].startswith("cancelled") and " by " not in rows["remove"]
    assert "from build-bot, by on-call, with the whole tool" in rows["write"]
    page.choose("Show", "Grants and trust")
    page.expect(
        "#history summary", "granted", "for everyone; for 1 hour; for 5 calls", "for build-bot, by on-call"
    )


def test_history_groups_by_conversation_and_keeps_its_search(agent, web, page):
    agent.rules(rule("allow", effect="read") + rule("allow", commandPrefix="npm test"))
    chat = agent.gate.conversation()
    agent.call("search", {"query": "oldest", "password": "hunter2"}).result(20)
    for number in range(50):
        agent.call("search", {"query": f"word-{number}"}).result(20)
    for name, args in (("shell", {"command": "npm test"}), ("read", {"file_path": "a.txt"})):
        assert agent.call(name, args, server=None, through=chat).result(20) == "allowed"
    for name, args, server in (
        ("write", {"path": "/srv/a.txt"}, "files"),
        ("fetch", {"url": "https://example.org/"}, None),
    ):
        call = agent.ask(name, args, server=server, through=chat)
        answer_question(agent.store, call.id, "once", "someone", "cli")
        assert call.result(20) == "allowed"
    page.open(web.link)
    page.expect("main", "Nothing is waiting")
    page.press("/")
    page.expect(
        ".log:first-child header",
        chat.id,
        "4 calls · 2 asked",
        "2 questions spared",
        "Changed /srv/a.txt",
        "Ran npm test",
        "Reached example.org",
    )
    page.click("Show older")
    page.expect("#history-list", 'query="oldest" password="[redacted]"')

    row = next(row for row in page.texts("#history summary") if "write on files" in row)
    for text in (row[: row.index("once")] + "once", "files__write"):
        page.fill("Search the history", "nothing like it")
        page.expect("#history-list", "Nothing matches")
        page.fill("Search the history", text)
        page.expect_all("#history summary", [row])
    page.reload()
    page.expect_all("#history summary", [row])
    assert page.value("Search the history") == "files__write"
