"""Grants against generated calls. Each call is made together with the truth about what it does."""

import json
import os
import re
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.gate.decide import PinnedGrant, Saved, decide
from sayso.gate.definitions import ToolList
from sayso.gate.request import Caller, Request, ToolContext
from sayso.policy.call import MODES, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.policy.facts import Facts
from sayso.policy.rule import PolicyRule
from sayso.policy.servers import known_server
from sayso.policy.similar import similar_scope
from sayso.state.grants import Grant

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the commands hold POSIX paths")

GUARDED = {"reads": (".env",), "edits": (".mcp.json", "pre-push")}
FOLDERS = (
    "",
    "src/",
    "out/",
    "out/docs/",
    "hooks/",
    "../",
    "../other/",
    "../other/docs/",
    "src/../../project/",
)
PATHS = st.builds(
    str.__add__, st.sampled_from(FOLDERS), st.sampled_from(["a", "b", ".env", ".mcp.json"])
).map(lambda name: "hooks/pre-push" if name.startswith("hooks/") else name)
HOSTS = st.sampled_from(["a.test", "b.a.test", "aa.test", "localhost:80", "localhost:81"])
PEOPLE = st.lists(st.sampled_from(["kim@a.test", "lee@a.test", "eve@b.test"]), min_size=1, max_size=2)
COMMANDS = st.sampled_from(["npm run check", "npm run check:x", "npm run build", "make", "make docs"])
DANGERS = st.sampled_from(["sudo make", "rm -rf src", "git push --force", "python -c 1", "git checkout -- ."])


class Act(NamedTuple):
    """`does` holds pairs such as ("edits", a path in the project), ("host", name) and ("runs", words)."""

    server: str | None
    tool: str
    args: dict
    does: list


def shell(command, *does):
    return Act(None, "shell", {"command": command}, [*does])


def with_files(a, b):
    return st.sampled_from(
        [
            Act(None, "write", {"file_path": f"@/{a}"}, [("edits", a)]),
            Act(None, "read", {"file_path": f"@/{a}"}, [("reads", a)]),
            Act("filesystem", "write_file", {"path": f"@/{a}"}, [("edits", a)]),
            Act(
                "filesystem",
                "read_multiple_files",
                {"paths": [f"@/{a}", f"@/{b}"]},
                [("reads", a), ("reads", b)],
            ),
            shell(f"cat @/{a} | tail", ("reads", a)),
            shell(f"cat @/{a} > @/{b}", ("reads", a), ("edits", b)),
            shell(f"make > @/{b}", ("runs", "make"), ("edits", b)),
        ]
    )


def with_host(host):
    url, does = f"http://{host}/x", [("host", host)]
    fetches = (Act(server, "fetch", {"url": url}, does) for server in (None, "fetch"))
    return st.sampled_from([*fetches, shell(f"curl {url}", *does)])


def send(to, cc, name):
    does = [*(("to", each) for each in to), *((name, each) for each in cc or ())]
    return Act("mail", "send", {"to": to, name: cc, "body": "Hello"}, does)


def sql(kind, table, id):
    text = (
        f"INSERT INTO {table} VALUES ({id})" if kind == "INSERT" else f"DELETE FROM {table} WHERE id = {id}"
    )
    return Act("sqlite", "write_query", {"query": text}, [("sql", f"{kind} on {table}")])


def chained(acts):
    return shell(
        " && ".join(act.args["command"] for act in acts), *(pair for act in acts for pair in act.does)
    )


PART = st.one_of(
    COMMANDS.map(lambda words: shell(f"{words} 2>&1 | tail", ("runs", words))),
    COMMANDS.map(lambda words: shell(words, ("runs", words))),
    DANGERS.map(lambda words: shell(words, ("danger", words))),
)
KINDS = [
    st.tuples(PATHS, PATHS).flatmap(lambda paths: with_files(*paths)),
    HOSTS.flatmap(with_host),
    st.builds(send, PEOPLE, st.none() | PEOPLE, st.sampled_from(["cc", "extra"])),
    st.builds(
        sql, st.sampled_from(["INSERT", "DELETE"]), st.sampled_from(["orders", "users"]), st.integers(1, 9)
    ),
    st.lists(PART, min_size=1, max_size=2).map(chained),
]
ACTS = st.one_of(KINDS)


@pytest.fixture
def linked(world):
    world.file("../other/docs/a")
    (world.project / "out").symlink_to(world.home / "other")
    (world.project / "hooks").symlink_to(".git/hooks")
    return world


def request_for(world, act, **context):
    args = json.loads(json.dumps(act.args).replace("@/", f"{world.project}/"))
    known = act.server and known_server(act.server)
    call = (
        ToolCall(act.server, act.tool, args)
        if act.server
        else ToolCall.builtin(act.tool, args, cwd=world.project)
    )
    listing = ToolList(act.server, "test", {act.tool: {"name": act.tool}}, {}, known)
    context = world.context(known_server=known, **context)
    return Request(
        call, Caller("test", "test"), ToolContext(PolicyEngine(world.rules), context, listing, act.tool)
    )


def granted(request, scope, similar=None, format=2):
    """As the store would hand it to the gate."""
    for_one_tool = not similar.any_tool if similar else scope == "tool"
    tool = request.call.tool if for_one_tool else ""
    grant = Grant("id", scope, "", "test", tool, None, 1, None, None, 0, None, None, None, format=format)
    if similar:
        grant.conditions, grant.project = json.dumps(similar.conditions), request.project
    return PinnedGrant(grant, request.tool.listing.digest(request.call.tool))


def judged(request, *grants):
    return decide(request, request.tool.rules, Saved(grants))


def says(sentence, world, verb, what):
    """Whether a person who reads the sentence would expect this."""
    if verb not in GUARDED:
        patterns = {"host": "from {}[,;]", "runs": "`{}`", "sql": "with {},", "danger": "(?!)"}
        return bool(
            re.search(patterns.get(verb, verb + r" = (\S+ or )?{}").format(re.escape(what)), sentence)
        )
    path = os.path.realpath(world.project / what)
    is_guarded = os.path.basename(path) in GUARDED[verb]
    if verb == "reads" and not is_guarded and path.startswith(f"{world.project}/"):
        return True  # it needs no grant
    for phrase in re.findall(rf"(?i){verb}((?:(?:,| and|) (?:in|of) (?:this project|[^\s,;]+))+)", sentence):
        for word, place in re.findall(r"(in|of) (this project|[^\s,;]+)", phrase):
            folder = os.path.normpath(world.project / os.path.expanduser(place.replace("this project", ".")))
            if path == folder if word == "of" else path.startswith(f"{folder}/") and not is_guarded:
                return True
    return False


@pytest.mark.parametrize("kind", range(len(KINDS)))
def test_similar_covers_its_call_and_nothing_outside_its_sentence(linked, kind):
    covered = []

    @settings(max_examples=40)
    @given(KINDS[kind], st.lists(KINDS[kind], min_size=4, max_size=4, unique_by=repr), ACTS)
    def check(first, alike, other):
        request = request_for(linked, first)
        scope = similar_scope(judged(request).verdict)
        if scope is None:
            assert judged(request).decision == "allow" or "danger" in dict(first.does)
            return
        grant = granted(request, "similar", scope)
        assert judged(request, grant).decision == "allow"
        sentence = scope.sentence.removesuffix(", in this project.") + ","
        for act in (first, *alike, other):
            if judged(request_for(linked, act), grant).grants:
                covered.append(act != first)
                written = {
                    os.path.realpath(linked.project / path) for verb, path in act.does if verb == "edits"
                }
                for verb, what in act.does:
                    is_edit = verb == "reads" and os.path.realpath(linked.project / what) in written
                    assert is_edit or says(sentence, linked, verb, what), (sentence, act)

    check()
    assert any(covered)


def test_no_grant_turns_a_deny_into_anything_else(linked):
    denied = []

    def deny_for(verb, what):
        if verb in GUARDED:
            return {"reads" if verb == "reads" else "writes": os.path.realpath(linked.project / what)}
        if verb in ("runs", "danger"):
            return {"commandPrefix": what}
        if verb == "sql":
            return {"args": {"query": {"sql": what.replace(" on", "")}}}
        return {"hosts": what} if verb == "host" else {"args": {verb: what}}

    @settings(max_examples=150)
    @given(ACTS, st.data(), st.sampled_from(MODES), st.booleans(), st.none() | st.booleans())
    def check(act, data, mode, interactive, vouched):
        linked.rules = []
        before = request_for(linked, act)
        grants = [granted(before, scope, format=each) for scope in ("tool", "server") for each in (1, 2)]
        if scope := similar_scope(judged(before).verdict):
            grants.append(granted(before, "similar", scope))
        names = {"mcpName": act.server, "toolName": act.tool} if act.server else {"toolName": act.tool}
        keys = data.draw(st.sampled_from([names, *(deny_for(*pair) for pair in act.does)]))
        tier = data.draw(st.sampled_from(["workspace", "user", "admin"]))
        linked.rules = [PolicyRule(decision="deny", tier=tier, **keys)]
        after = request_for(linked, act, mode=mode, interactive=interactive)
        after = Request(after.call, after.caller, after.tool, facts=Facts(vouched=vouched))
        assert judged(after).decision == judged(after, *grants).decision == "deny"
        denied.append(bool(judged(before, *grants).grants))

    check()
    assert any(denied)  # without the deny, those grants did allow calls
