import json
from pathlib import Path

import pytest

from sayso.annotations.presets import ACTION, READ, READ_OPEN_WORLD, UPSERT
from sayso.authoring.hints.lint import lint

CATALOGS = Path(__file__).parent.parent / "data/catalogs"
NOT_READ = [("doubtful", "readOnlyHint")]


def findings(name, hints, description="", /, **arguments):
    tool = {"name": name, "description": description, "inputSchema": {"properties": arguments}}
    (report,) = lint([{**tool, "annotations": hints}])
    return [(finding.kind, finding.hint) for finding in report.findings]


def catalog(name):
    return lint(json.loads((CATALOGS / f"{name}.json").read_text(encoding="utf-8"))["tools"])


@pytest.mark.parametrize(
    ("hints", "expected"),
    [
        *[(preset, []) for preset in (READ, READ_OPEN_WORLD, UPSERT, ACTION)],
        ({**READ, "title": "Thing", "x-vendor": 1, "costHint": 3, "sensitiveHint": True}, []),
        (None, [("missing", None)]),
        ({"title": "Thing"}, [("missing", None)]),
        ({"readOnlyHint": True}, [("missing", "openWorldHint")]),
        (
            {"readOnlyHint": False, "openWorldHint": True},
            [("missing", "destructiveHint"), ("missing", "idempotentHint")],
        ),
        *[({**READ, "readOnlyHint": bad}, [("ill-typed", "readOnlyHint")]) for bad in ("true", 1, None, [])],
        ({**READ, "title": 3}, [("ill-typed", None)]),
        (["readOnlyHint"], [("ill-typed", None), ("missing", None)]),
        ({**READ, "destructiveHint": False}, [("meaningless", "destructiveHint")]),
        ({**READ, "idempotentHint": True}, [("meaningless", "idempotentHint")]),
        *[
            ({key: True}, [("missing", None), ("meaningless", "readOnlyHint")])
            for key in ("read_only_hint", "readonlyHint", "readOnly", "redOnlyHint")
        ],
        ({**READ, "destructiveHint": True}, NOT_READ),
    ],
)
def test_shape_of_the_hints(hints, expected):
    assert findings("thing", hints) == expected


def test_a_hint_outside_annotations():
    (report,) = lint([{"name": "thing", "readOnlyHint": True}])
    assert "outside annotations" in report.findings[-1].message


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("delete_user", {}),
        ("get_or_create_user", {}),
        ("get_report", {"output_file": {}}),
        ("get_report", {"output": {"description": "Path of the PDF."}}),
        ("capture", {"path": {"type": "string", "description": "Where to save the image."}}),
        ("aggregate", {"pipeline": {"type": "array"}}),
        ("query", {"query": {"description": "The SQL to run."}}),
        ("context", {"operation": {}}),
        ("context", {"action": {"anyOf": [{"enum": ["list", "switch"]}, {"type": "null"}]}}),
        ("get_context", {"mode": {"description": "Either 'get' or 'set'."}}),
        ("get_messages", {"markAsRead": {"type": "boolean"}}),
    ],
)
def test_doubtful_claims_of_read_only(name, arguments):
    assert findings(name, READ, **arguments) == NOT_READ


@pytest.mark.parametrize(
    ("name", "description", "arguments"),
    [
        ("read_file", "", {"filename": {}}),
        ("lint", "", {"filename": {}, "strict": {}}),
        ("get_blame", "", {"repo": {}, "filename": {"description": "The file to read."}}),
        ("get_report", "", {"output": {"enum": ["json", "file"]}, "output_format": {}}),
        ("get_pipeline", "", {"pipeline": {"type": "string"}}),
        ("query", "Runs in a read-only transaction.", {"sql": {}}),
        ("list_audit_events", "", {"action": {"enum": ["read", "delete"]}}),
        ("list_changes", "", {"operation": {"enum": ["insert", "delete"]}}),
        ("cluster", "", {"action": {"enum": ["list", "inspect"]}}),
        ("check_update", "", {}),
        ("patch_notes", "Returns the notes of a release.", {}),
        ("get_page", "", {"url": {}}),
    ],
)
def test_no_false_alarm(name, description, arguments):
    assert findings(name, READ, description, **arguments) == []


def test_other_doubtful_claims():
    assert findings("tidy", READ, "Deletes old rows.") == NOT_READ
    assert findings("drop_table", {**UPSERT, "destructiveHint": False}) == [("doubtful", "destructiveHint")]
    assert findings("list_users", ACTION) == [("doubtful", "destructiveHint")]
    assert findings("web_search", READ) == [("doubtful", "openWorldHint")]


def test_doubtful_claims_of_read_only_in_published_servers():
    doubted = {
        report.tool
        for path in CATALOGS.glob("*.json")
        for report in catalog(path.stem)
        if ("doubtful", "readOnlyHint") in [finding[:2] for finding in report.findings]
    }
    saving = (
        "console_messages",
        "find",
        "network_requests",
        "network_request",
        "take_screenshot",
        "snapshot",
    )
    assert doubted == {"aggregate", "aggregate-db", "kubectl_context", *(f"browser_{one}" for one in saving)}


def test_a_well_annotated_server_is_clean():
    assert [report.findings for report in catalog("filesystem")] == [[]] * 14
