"""Sub-agents, against a scripted model and real servers."""

import json
import sys
from pathlib import Path

import anyio
import pytest

pytestmark = pytest.mark.anyio

RUN = "agent.run_subagent"
SHOP = f"""
[mcpServers.shop]
command = {json.dumps(sys.executable)}
args = [{json.dumps(str(Path(__file__).with_name("shop.py")))}]
trustAnnotations = true
"""


def says(text):
    return {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]}


def calls(*pairs):
    made = [
        {"id": f"id{number}", "type": "function", "function": {"name": name, "arguments": args}}
        for number, (name, given) in enumerate(pairs)
        for args in [given if isinstance(given, str) else json.dumps(given)]
    ]
    return {"choices": [{"message": {"role": "assistant", "content": None, "tool_calls": made}}]}


def offered(request):
    return {tool["function"]["name"] for tool in request.json["tools"]}


def heard(request):
    return [message["content"] for message in request.json["messages"] if message["role"] == "tool"]


def outcomes(run):
    return [(call["tool"], call["outcome"]) for call in run["calls"]]


@pytest.fixture
def configure(user, endpoint):
    return lambda text="": user.configure(f'baseUrl = "{endpoint.url}/v1"\nmodel = "scripted"\n{text}')


async def failed_run(call, agent="researcher"):
    return json.loads(await call.error(RUN, agent_id=agent, prompt="go"))


async def test_a_subagent_uses_the_memory_and_a_server_and_each_call_is_judged(user, endpoint, configure):
    deny = (
        '[[rule]]\nsubagent = "researcher"\nargs.item = "gold"\ndecision = "deny"\ndenyMessage = "Too dear."'
    )
    configure(f'apiKey = "${{MODEL_KEY}}"\n{SHOP}{deny}')
    endpoint.script = [
        calls(("memory_search", {"query": "shopping"}), ("shop__price", {"item": "tea"})),
        calls(
            ("shop__buy", {"item": "gold"}), ("shop__buy", {"item": "tea"}), ("shop__buy", {"item": "jam"})
        ),
        says("Bought tea."),
    ]
    progress, questions = [], []

    async def on_progress(count, total, message):
        progress.append((count, message))

    async def person():
        questions.append(await user.answer("approve"))
        assert questions[0]["args"] == {"item": "tea"}
        questions.append(await user.answer("deny"))

    async with user.connect(env={"MODEL_KEY": "dummy"}) as call, anyio.create_task_group() as group:
        await call("memory.store", title="Shopping", content="We need tea.")
        assert not (user.folder / "shop.pid").exists()
        group.start_soon(person)
        task = {"agent_id": "researcher", "prompt": "Do the shopping."}
        run = (await call.client.call_tool(RUN, task, progress_callback=on_progress)).structured_content

    assert (run["status"], run["answer"], run["steps"]) == ("done", "Bought tea.", 3)
    assert (user.folder / "bought").read_text() == "tea\n"
    assert [(one["server"], one["tool"], one["subagent"]) for one in questions] == [
        ("shop", "buy", "researcher")
    ] * 2
    first, *_, last = endpoint.requests
    assert (first.path, first.headers["Authorization"]) == ("/v1/chat/completions", "Bearer dummy")
    assert first.json["messages"][1] == {"role": "user", "content": "Do the shopping."}
    for text, part in zip(
        heard(last), ["We need tea.", "3 coins", "Too dear.", "bought", "declined"], strict=True
    ):
        assert part in text
    assert user.log("server", "tool", "subagent", "outcome")[1:] == [
        ("assistant", RUN, None, "allowed"),
        ("assistant", "memory.search", "researcher", "allowed"),
        ("shop", "price", "researcher", "allowed"),
        *[("shop", "buy", "researcher", outcome) for outcome in ("denied", "allowed", "denied")],
    ]
    assert [count for count, _ in progress] == list(range(1, len(progress) + 1))
    assert any("sayso inbox" in message for _, message in progress)


async def test_approving_a_subagent_approves_nothing_that_it_does(user, endpoint, configure):
    configure('[[rule]]\nmcpName = "assistant"\neffect = "destructive"\ndecision = "ask_user"')
    store = ("memory_store", {"title": "t", "content": "by the sub-agent"})
    endpoint.script = [calls(store), says("asked"), calls(store), says("stored")]
    async with user.connect("--wait", "0") as call:
        for tool, args in [(RUN, {"agent_id": "planner", "prompt": "go"}), ("memory.store", store[1])]:
            assert "pending" in await call.error(tool, **args)
            await user.answer("approve", "--as", "always_tool")
        assert outcomes(await call(RUN, agent_id="planner", prompt="go")) == [("memory.store", "pending")]
        assert await call.titles("tree.browse") == []
        assert (await user.answer("approve"))["subagent"] == "planner"
        assert outcomes(await call(RUN, agent_id="planner", prompt="go")) == [("memory.store", "allowed")]
        assert await call.titles("tree.browse") == ["t"]


@pytest.mark.slow
async def test_the_catalog_is_what_subagents_see_and_never_holds_the_assistant_itself(
    user, endpoint, configure
):
    python = json.dumps(sys.executable)
    code = "from sayso.cli.main import sayso; sayso(['assistant', 'serve'])"
    configure(f"""{SHOP}
        [mcpServers.me]
        command = {python}
        args = ["-m", "sayso", "assistant", "serve"]
        [mcpServers.disguised]
        command = {python}
        args = ["-c", "{code}"]
        [mcpServers.broken]
        command = "no-such-program"
        [assistant.agents.buyer]
        prompt = "You buy things."
        tools = ["shop__*", "memory.search"]
        [[rule]]
        mcpName = "shop"
        toolName = "buy"
        subagent = "researcher"
        decision = "deny"
    """)
    endpoint.script = [calls(("shop__buy", {"item": "tea"})), says("no"), says("ok")]
    async with user.connect() as call:
        agents = [agent["id"] for agent in (await call("agent.list_subagents"))["subagents"]]
        assert agents == ["researcher", "planner", "buyer"]
        catalog = await call("core.list_tools")
        assert {tool["server"] for tool in catalog["tools"]} == {"assistant", "shop"}
        assert "broken" in catalog["notice"] and "disguised" not in catalog["notice"]
        guide = (await call("core.tool_instructions"))["instructions"]
        assert all(f"## {tool['name']}\n" in guide for tool in catalog["tools"])
        assert outcomes(await call(RUN, agent_id="researcher", prompt="go")) == [("buy", "denied")]
        await call(RUN, agent_id="buyer", prompt="go")
    for agent, request in [("researcher", endpoint.requests[0]), ("buyer", endpoint.requests[2])]:
        assert offered(request) == {tool["name"] for tool in catalog["tools"] if agent in tool["subagents"]}
    assert "shop__buy" not in offered(endpoint.requests[0])
    assert offered(endpoint.requests[2]) == {"shop__price", "shop__buy", "shop__queue", "memory_search"}


async def test_steps_and_depth_are_limited(user, endpoint, configure):
    configure(f'maxSteps = 2\n[[rule]]\nmcpName = "assistant"\ntoolName = "{RUN}"\ndecision = "allow"')
    delegate = calls(("agent_run_subagent", {"agent_id": "planner", "prompt": "you do it"}))
    async with user.connect() as call:
        endpoint.script = [calls(("tree_list_sources", {}))] * 3
        run = await failed_run(call)
        assert (run["status"], run["steps"], len(run["calls"]), len(endpoint.requests)) == (
            "step_limit",
            2,
            1,
            2,
        )

        endpoint.script, endpoint.requests = [delegate, delegate, says("inner"), says("outer")], []
        assert (await call(RUN, agent_id="planner", prompt="go"))["answer"] == "outer"
    shown = ["agent_run_subagent" in offered(request) for request in endpoint.requests]
    assert shown == [True, False, False, True]
    assert "depth of 2" in heard(endpoint.requests[2])[0] and "inner" in heard(endpoint.requests[3])[0]


@pytest.mark.slow
async def test_time_is_limited_but_not_a_persons(user, endpoint, configure):
    configure(f"maxSeconds = 2\n{SHOP}")
    async with user.connect("--wait", "2.5") as call:
        await call("core.list_tools")  # so that the shop is up
        endpoint.script = [calls(("shop__queue", {}))]
        run = await failed_run(call)
        assert (run["status"], outcomes(run)) == ("time_limit", [("queue", "interrupted")])

        endpoint.script = [calls(("shop__buy", {"item": "tea"})), says("waiting")]
        assert outcomes(await call(RUN, agent_id="researcher", prompt="go")) == [("buy", "pending")]
        assert (user.folder / "left the queue").exists()


async def test_cancelling_a_run_withdraws_its_question(user, endpoint, configure):
    configure()
    endpoint.script = [calls(("memory_store", {"title": "t", "content": "c"}))]
    async with user.connect() as call:
        async with anyio.create_task_group() as group:
            group.start_soon(call.client.call_tool, RUN, {"agent_id": "planner", "prompt": "go"})
            await user.until_pending(1)
            group.cancel_scope.cancel()
        await user.until_pending(0)
        assert await call.titles("tree.browse") == []
    assert len(endpoint.requests) == 1


async def test_a_model_hears_of_its_mistakes_and_the_caller_of_the_endpoints(user, endpoint, configure):
    (user.folder / "run.toml").write_text(f'[[rule]]\nmcpName = "*"\ntoolName = "{RUN}"\ndecision = "allow"')
    async with user.connect("--headless", "--policy", "run.toml") as call:
        assert "obody can be asked" in await call.error("memory.store", title="t", content="c")
        assert "must set model" in await call.error(RUN, agent_id="planner", prompt="go")
        other = f'[assistant.agents.planner]\nbaseUrl = "{endpoint.url}/other"'
        configure(f'apiKey = "dummy-key"\n{other}')
        await anyio.sleep(0.1)
        assert "Did you mean 'planner'?" in await call.error(RUN, agent_id="planer", prompt="go")

        mistakes = {
            "Did you mean memory_search?": ("memory_serch", {}),
            "valid JSON object": ("memory_search", '{"query": NaN}'),
            "from 1 to 50": ("memory.search", {"query": "q", "k": 99}),
            "obody can be asked": ("memory_store", {"title": "t", "content": "c"}),
        }
        endpoint.script = [calls(*mistakes.values()), (503, "loading", {"Retry-After": "0"}), says("sorry")]
        assert (await call(RUN, agent_id="planner", prompt="go"))["answer"] == "sorry"
        for part, text in zip(mistakes, heard(endpoint.requests[-1]), strict=True):
            assert part in text
        assert "Authorization" not in endpoint.requests[-1].headers

        for reply, cause in [
            ((401, {"error": {"message": "bad key dummy-key"}}, {}), "401: bad key [apiKey]"),
            ((200, "<html>", {}), "other than a chat completion"),
            ({"choices": []}, "other than a chat completion"),
            (says(""), "no answer"),
            (lambda request: None, "cannot be reached"),
        ]:
            endpoint.script = [calls(("tree_list_sources", "")), reply]
            run = await failed_run(call)
            assert cause in run["notice"] and outcomes(run) == [("tree.list_sources", "allowed")]
