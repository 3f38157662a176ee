import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.shared import inbound

from sayso.base.wire.headers import (
    annotation_problem,
    check_headers,
    check_param_headers,
    param_headers,
    request_headers,
)
from sayso.base.wire.jsonrpc import HEADER_MISMATCH, Message, RpcError, request
from sayso.base.wire.revisions import MODERN, VERSION_KEY

META = {"_meta": {VERSION_KEY: MODERN}}
GOOD = {"mcp-protocol-version": MODERN, "mcp-method": "tools/call", "mcp-name": "go"}


def marked(kind, name="A"):
    return {"type": kind, "x-mcp-header": name}


def tool(**properties):
    return {"name": "go", "inputSchema": {"type": "object", "properties": properties}}


TOOL = tool(text=marked("string", "Text"), count=marked("integer", "N"), on=marked("boolean", "On"))


def lower(headers):
    return {name.lower(): value for name, value in headers.items()}


@pytest.mark.parametrize(
    ("method", "params", "name"),
    [
        ("tools/call", {"name": "go"}, "go"),
        ("prompts/get", {"name": " padded "}, "=?base64?IHBhZGRlZCA=?="),
        ("resources/read", {"uri": "file:///a", "name": "other"}, "file:///a"),
        ("tasks/get", {"taskId": "t1"}, "t1"),
        ("tools/list", {"name": "go"}, None),
    ],
)
def test_a_modern_request_is_mirrored(method, params, name):
    expected = {"MCP-Protocol-Version": MODERN, "Mcp-Method": method} | ({"Mcp-Name": name} if name else {})
    assert request_headers(request(1, method, params | META)) == expected
    assert request_headers(request(1, method, params)) == {}


@given(st.text(st.characters() | st.sampled_from("\ud800\r\n\t ")) | st.just("=?base64?Z28=?="))
def test_any_name_makes_a_safe_header_that_matches_only_itself(name):
    headers = lower(request_headers(request(1, "tools/call", {"name": name} | META)))
    assert all(" " <= char <= "~" for char in headers["mcp-name"])
    check_headers(headers, Message("2.0", 1, "tools/call", {"name": name} | META))
    with pytest.raises(RpcError):
        check_headers(headers, Message("2.0", 1, "tools/call", {"name": name + "x"} | META))


@pytest.mark.parametrize("header", GOOD)
@pytest.mark.parametrize("value", [None, "", "GO", "Tools/Call", "=?base64?Z28?=", "=?BASE64?Z28=?="])
def test_a_missing_or_different_header_is_refused_by_name(header, value):
    headers = {name: text for name, text in (GOOD | {header: value}).items() if text is not None}
    with pytest.raises(RpcError, match=f"(?i){header}") as refusal:
        check_headers(headers, Message("2.0", 1, "tools/call", {"name": "go"} | META))
    assert refusal.value.code == HEADER_MISMATCH


@given(
    st.fixed_dictionaries({}, optional={"text": st.text(), "count": st.integers(), "on": st.booleans()})
    | st.just({"text": None, "count": [1]})
)
def test_parameters_are_mirrored_as_the_sdk_mirrors_them(arguments):
    headers = param_headers(TOOL, arguments)
    assert headers == inbound.mcp_param_headers(inbound.x_mcp_header_map(TOOL["inputSchema"]), arguments)
    check_param_headers(lower(headers), TOOL, arguments)


def test_nested_and_nullable_parameters_and_whole_numbers():
    nested = tool(outer={"properties": {"inner": marked(["integer", "null"])}})
    assert param_headers(nested, {"outer": {"inner": 42.0}}) == {"Mcp-Param-A": "42"}
    assert param_headers(nested, {"outer": 3}) == param_headers(nested, None) == {}
    check_param_headers({"mcp-param-a": "42.0", "mcp-param-unknown": "x"}, nested, {"outer": {"inner": 42}})


@pytest.mark.parametrize(
    ("headers", "arguments"),
    [
        ({}, {"text": "a"}),
        ({"mcp-param-text": "a"}, {}),
        ({"mcp-param-text": "=?base64?!?="}, {"text": None}),
        ({"mcp-param-text": "é"}, {"text": "é"}),
        ({"mcp-param-text": "1.0"}, {"text": "1"}),
        ({"mcp-param-n": "42.5"}, {"count": 42}),
        ({"mcp-param-on": "True"}, {"on": True}),
    ],
)
def test_a_parameter_header_that_disagrees_is_refused(headers, arguments):
    with pytest.raises(RpcError, match="Mcp-Param-") as refusal:
        check_param_headers(headers, TOOL, arguments)
    assert refusal.value.code == HEADER_MISMATCH


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        *[(marked("string", name), "not a valid header name") for name in ("", "a b", "a\n", "é", 3)],
        *[(marked(kind), "not on a string") for kind in ("number", "object", None, ["string", "integer"])],
        (marked("string", "fine"), "repeats"),
        ({"items": marked("string")}, "outside"),
        ({"anyOf": [{"properties": {"b": marked("string")}}]}, "outside"),
        ({"$defs": {"default": marked("string")}}, "outside"),
    ],
)
def test_an_invalid_annotation_is_explained_and_makes_no_header(bad, why):
    invalid = tool(a=bad, ok=marked("string", "Fine"))
    assert why in annotation_problem(invalid)
    assert param_headers(invalid, {"a": "1", "ok": "2"}) == {}


def test_data_and_names_that_look_like_annotations_are_not():
    assert annotation_problem(tool(**{"x-mcp-header": {"default": marked("number")}})) is None
    assert annotation_problem({"inputSchema": "nonsense"}) is None
