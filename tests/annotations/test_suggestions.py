import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.authoring.hints.lint import lint

CATALOGS = Path(__file__).parent.parent / "data/catalogs"
READ = {"readOnlyHint": True}
ADD = {"readOnlyHint": False, "destructiveHint": False}
CHANGE = {"readOnlyHint": False, "destructiveHint": True}


def tool(name, description="", /, **arguments):
    return {"name": name, "description": description, "inputSchema": {"properties": arguments}}


def suggested(*tools):
    return [report.suggestion and report.suggestion.hints for report in lint(tools)]


def test_suggestions_agree_with_the_makers():
    pairs = []
    for path in CATALOGS.glob("*.json"):
        tools = json.loads(path.read_text(encoding="utf-8"))["tools"]
        guesses = suggested(*({**one, "annotations": None} for one in tools))
        assert guesses == suggested(*tools), "a server's claims must not sway a suggestion"
        for one, guess in zip(tools, guesses, strict=True):
            hints = one.get("annotations", {})
            if "readOnlyHint" in hints or hints.get("destructiveHint"):
                pairs.append((hints.get("readOnlyHint", False), bool(guess and guess["readOnlyHint"])))
    agreed = pairs.count((True, True))
    assert agreed / sum(guess for _, guess in pairs) >= 0.96
    assert agreed / sum(stated for stated, _ in pairs) >= 0.85


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        *[
            (tool(name), READ)
            for name in (
                *("get_order", "getOrder", "GetOrder", "GET_ORDER", "get-order", "shop.orders.list"),
                *("shop_order_get", "HTTPGetStatus", "get_delete_policy", "list_updates", "commit_get"),
                *("build.list", "queue_stats", "resolve_hostname", "mget", "spotify_search"),
                *("list_pull_requests", "pull_request_read"),
            )
        ],
        (tool("commit_history", "Shows recent commits."), READ),
        (tool("weather", "Returns the forecast for a city."), READ),
        (tool("weather", "[beta] Use this tool to look up a forecast."), READ),
        ({"name": "t1", "title": "List invoices"}, READ),
        (tool("execute_sql", "Run a read-only SQL query.", sql={}), READ),
        (tool("convert_units", amount={}, unit={}), READ),
        (tool("download_invoice", invoice_id={}), READ),
        (tool("get_order", "Get an order. Delete it with delete_order."), READ),
        (tool("fetch_page", url={}), {**READ, "openWorldHint": True}),
        (tool("createOrder"), ADD),
        (tool("create_access_list"), ADD),
        (tool("get_or_create_user"), ADD),
        (tool("create_file", overwrite={}), CHANGE),
        (tool("create_or_update_file"), CHANGE),
        (tool("orders.delete"), CHANGE),
        (tool("unarchive_list"), CHANGE),
        (tool("sweep", "Permanently deletes old rows."), CHANGE),
        (tool("frobnicate"), None),
        (tool("run_query", query={}), None),
        (tool("post_search", query={}), None),
        (tool("検索"), None),
    ],
    ids=lambda value: value.get("name", "") if value else "",
)
def test_suggestion(listed, expected):
    assert suggested(listed) == [expected]


@pytest.mark.parametrize(
    "listed",
    [
        *map(tool, ("find_and_replace", "findOneAndDelete", "search_replace", "list_push", "view.delete")),
        *map(tool, ("check_in", "mark_read", "bump_version", "materialize_view", "invalidate_stats")),
        *map(tool, ("return_order", "resolve_incident", "resolve_thread_by_id", "set_status", "clear_logs")),
        *map(tool, ("dedupe_contacts", "window_focus", "getset", "getdel", "archive_list")),
        *map(tool, ("post_status", "record_usage", "store_summary", "log", "read_write_file")),
        tool("convert_lead", lead_id={}),
        tool("download_invoice", invoice_id={}, path={}),
        tool("user_status", value={}),
        tool("read_inbox", "Reads new mail and deletes it."),
        tool("read_inbox", "Reads new mail. Also marks it as read."),
        tool("search_rating", "Records a rating of a search."),
        tool("get_token", "Creates a new API token."),
        tool("query", sql={}),
        tool("query", "Unless in read-only mode, this can write.", sql={}),
        tool("get_report", params={"properties": {"outputPath": {}}}),
        tool("fetch", method={"enum": ["GET", "POST"]}),
    ],
    ids=lambda listed: listed["name"],
)
def test_a_write_that_looks_like_a_read_is_not_called_one(listed):
    (hints,) = suggested(listed)
    assert hints is None or hints["readOnlyHint"] is False


def test_a_namespace_is_not_a_verb():
    names = ("search_get_index", "search_rotate_key", "search_list_keys", "run_get_job", "run_list_jobs")
    assert [hints["readOnlyHint"] for hints in suggested(*map(tool, names))] == [
        True,
        False,
        True,
        True,
        True,
    ]


def test_a_name_without_a_verb_is_a_report_only_if_its_words_are_known_nouns():
    names = ("crm_get_account", "crm_add_account", "crm_account_contacts", "crm_dedupe_contacts")
    assert suggested(*map(tool, names))[2:] == [READ, None]


KEYS = st.sampled_from(
    ["properties", "type", "enum", "anyOf", "$ref", "description", "required", "readOnlyHint", "action", "_"]
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8) | st.just("#/properties/action"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=75)
@given(st.text(max_size=12), JUNK, JUNK, JUNK)
def test_any_listing_gets_a_report(name, schema, annotations, text):
    listed = {"name": name, "title": text, "description": text, "annotations": annotations}
    tools = [{**listed, "inputSchema": one} for one in (schema, {"properties": {"action": schema}})]
    assert [report.tool for report in lint(tools)] == [name, name]
