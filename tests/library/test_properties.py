"""Three promises, tried on the gate that the gateway and the library share."""

import asyncio
from collections import Counter
from contextlib import suppress

from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec import structs

from sayso import Context, MessageBus, PolicyEngine, PolicyRule
from sayso.gate import gate as core
from sayso.gate.answers import AnswerError, answer_question
from sayso.gate.definitions import ToolList
from sayso.gate.options import ApprovalOptions, FormReply
from sayso.gate.request import Caller, ToolContext
from sayso.state.store import Store

CALLER = Caller("id", "tester", session="session")
READ = {"readOnlyHint": True, "openWorldHint": False}
HINTS = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"]
one_of = st.sampled_from

tools = one_of(["read", "write"])
arguments = one_of([{}, {"path": "/srv/a"}, {"path": "/etc/a"}, {"command": "ls"}, {"command": "ls; rm a"}])
hints = st.just(READ) | st.dictionaries(one_of(HINTS), one_of([True, False, "true", 1, None]))
CONDITIONS = {
    "toolName": one_of(["read", "write", "*"]),
    "effect": one_of(["read", "write", "destructive"]),
    "openWorld": st.booleans(),
    "toolAnnotations": st.dictionaries(one_of(HINTS), st.booleans(), min_size=1, max_size=1),
    "args": st.just({"path": {"under": "/srv"}}),
    "commandPrefix": one_of(["ls", "rm"]),
    "modes": one_of([["plan"], ["default", "yolo"]]),
}
scopes = one_of(["session", "always_tool", "always_reads", "always_server"])


@st.composite
def rules(draw, servers):
    keys = {key: draw(CONDITIONS[key]) for key in draw(st.lists(one_of(list(CONDITIONS)), max_size=2))}
    return PolicyRule(
        mcpName=draw(one_of(servers)),
        decision=draw(one_of(["deny", "allow", "ask_user"])),
        tier=draw(one_of(["workspace", "user", "admin"])),
        priority=draw(one_of([0, 100, 999])),
        **keys,
    )


def contexts(believed):
    return st.builds(
        Context,
        mode=one_of(["default", "autoEdit", "plan", "yolo"]),
        folder=one_of(["trusted", "undecided", "distrusted"]),
        interactive=st.booleans(),
        trust=st.booleans(),
        trust_annotations=believed,
    )


def request_for(server, tool, args=None, claims=None, written=(), context=None):
    listed = {name: {"name": name, "annotations": claims} for name in ("read", "write")}
    listed_tool = ToolContext(
        PolicyEngine(written), context or Context(), ToolList(server, "command", listed, {}), tool
    )
    return listed_tool.request(args or {}, CALLER)


def options(request, **how):
    async def refresh():
        return request

    return ApprovalOptions(refresh=refresh, **how)


async def put(store, request, answer=None):
    """The outcome of one call, and whether it was asked about."""
    bus, asked = MessageBus(), []

    async def approver(request):
        asked.append(request)
        return answer if answer in request.answers else None

    bus.add_approver(approver)
    gate = core.Gate(store, bus)
    record = await gate.admit(request, options(request, inbox=False))
    assert record.evaluation, record.message  # not a refusal that comes of a crash
    return record.outcome, bool(asked)


@settings(max_examples=100)
@given(
    grants=st.lists(st.tuples(tools, scopes), min_size=1, max_size=3),
    written=st.lists(rules(["files", "*", None]), min_size=1, max_size=4),
    context=contexts(st.booleans()),
    claims=hints,
    args=arguments,
)
def test_no_set_of_grants_turns_a_deny_into_anything_else(grants, written, context, claims, args):
    async def check(store):
        for tool, scope in grants:
            await put(store, request_for("files", tool, claims=claims), scope)
        assert store.grants.live() or {scope for _, scope in grants} == {"always_reads"}
        for tool in ("read", "write"):
            request = request_for("files", tool, args, claims, written, context)
            # With nobody to ask, an ask is refused too, but that is no deny: a grant is meant to lift it.
            if (
                request.tool.rules.check(request.call, structs.replace(context, interactive=True)).decision
                == "deny"
            ):
                assert await put(store, request, "once") == ("denied", False)

    with Store.in_memory() as store:
        asyncio.run(check(store))


@settings(max_examples=100)
@given(
    grants=st.lists(st.tuples(tools, scopes), max_size=2),
    written=st.lists(rules(["*", "fi*", None, "other"]), max_size=4),
    context=contexts(st.just(False)),
    claims=st.lists(hints, min_size=1, max_size=3),
    tool=tools,
    args=arguments,
)
@example(
    [], [PolicyRule(mcp_name="*", tool_annotations=READ, decision="allow")], Context(), [READ], "read", {}
)
def test_no_hints_get_a_server_that_is_not_believed_an_allow(grants, written, context, claims, tool, args):
    async def check(store):
        for granted, scope in grants:
            await put(store, request_for("other", granted, claims=READ), scope)
        requests = [request_for("files", tool, args, each, written, context) for each in (None, *claims)]
        assert len({(await put(store, request))[0] for request in requests}) == 1

    with Store.in_memory() as store:
        asyncio.run(check(store))


class Race:
    """Two gateways on one store, and a client that sends the same two calls again and again."""

    def __init__(self, store):
        self.store, self.gates = store, [core.Gate(store, MessageBus()) for _ in range(2)]
        self.tasks, self.forms = [], []
        self.approved, self.ran = set(), Counter()

    def start(self, gateway, n, **how):
        async def call():
            request = request_for("files", "write", {"n": n})
            record = await self.gates[gateway].admit(request, options(request, **how))
            assert record.evaluation, record.message
            if record.outcome == "allowed":
                self.ran[n] += 1
            elif record.question and record.question.form:
                self.forms.append((n, record.question.id))

        self.tasks.append(asyncio.create_task(call()))

    async def step(self, action, gateway, n):
        match action:
            case "hold" | "leave" | "form":
                self.start(gateway, n, wait=20 if action == "hold" else 0, returns_form=action == "form")
            case "once" | "deny" if waiting := self.store.questions.open():
                question = waiting[-n]
                with suppress(AnswerError):
                    answer_question(self.store, question.id, action, "tester", "cli")
                    if action == "once":
                        self.approved.add((question.details.args["n"], question.id))
            case "submit" if self.forms:  # the same form may be sent any number of times
                n, question = self.forms[-n]
                self.approved.add((n, question))
                self.start(gateway, n, wait=0, reply=FormReply("call", question, "once"))
            case "cancel" if self.tasks:
                self.tasks[-n].cancel()
            case "release":
                self.gates[gateway].release_holds()


steps = st.tuples(
    one_of(["hold", "leave", "form", "once", "once", "deny", "submit", "submit", "cancel", "release"]),
    one_of([0, 1]),
    one_of([0, 0, 1]),
    one_of([0.003, 0.003, 0]),
)


def race(script):
    """How often each call ran, and for how many of its questions someone said "once"."""

    async def play(race):
        for *step, pause in script:
            await race.step(*step)
            await asyncio.sleep(pause)
        while not all(task.done() for task in race.tasks):
            for gate in race.gates:
                gate.release_holds()
            await asyncio.sleep(0.001)
        for task in race.tasks:
            with suppress(asyncio.CancelledError):
                await task
        await race.store.drain()
        return race.ran, Counter(n for n, _ in race.approved)

    with Store.in_memory() as store:
        return asyncio.run(play(Race(store)))


@settings(max_examples=75)
@given(st.lists(steps, min_size=4, max_size=14))
def test_no_order_of_answers_retries_and_cancels_runs_a_call_twice(script):
    ran, approved = race(script)
    assert ran <= approved


def test_an_answer_that_many_retries_race_for_is_used_exactly_once():
    retries = [(action, gateway, 0, 0) for action in ("leave", "submit", "hold") for gateway in (0, 1)]
    assert race([("form", 0, 0, 0.5), ("once", 0, 0, 0), *retries]) == ({0: 1}, {0: 1})
