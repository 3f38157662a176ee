"""The editors, on layouts that nobody thought of."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.base.jsonfile import comments, parse_json
from sayso.clients.editing.json_editor import JsonEditor
from sayso.clients.editing.toml_editor import TomlEditor

scalars = st.sampled_from([None, 2, "", "a", '//"', "]},", "é\\"])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abcd"), inner)
)
tables = st.dictionaries(st.sampled_from("abcd"), values)
gaps = st.sampled_from(["", "", " ", "\n", "\n  ", "\n\t", ' // ,"}\n', "/*,*/", "/* a\n  b */"])


def lay_out(value, draw):
    if not isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, list):
        items, brackets = [lay_out(item, draw) for item in value], "[]"
    else:
        items, brackets = [f'"{key}":{draw(gaps)}{lay_out(item, draw)}' for key, item in value.items()], "{}"
    body = ",".join(draw(gaps) + item + draw(gaps) for item in items)
    return brackets[0] + body + ("," if items and draw(st.booleans()) else "") + draw(gaps) + brackets[1]


@given(tables, tables, st.data())
def test_any_json_can_be_changed_into_any_other(old, new, data):
    editor = JsonEditor(lay_out(old, data.draw))
    editor.change((), old, new)
    assert parse_json(editor.text, "") == new


@given(tables, st.lists(scalars, min_size=1), st.data())
def test_adding_and_removing_loses_no_comment(table, items, data):
    old, new = {"list": [2], **table}, {"list": [*items, 2], "new": {"a": 2}}
    text = lay_out(old, data.draw)
    editor = JsonEditor(text)
    editor.change((), old, new)
    assert comments(editor.text) == comments(text)


@given(tables, tables, st.sampled_from([None, 2]))
def test_strict_json_stays_strict(old, new, indent):
    editor = JsonEditor(json.dumps(old, indent=indent))
    editor.change((), old, new)
    assert json.loads(editor.text) == new


@pytest.mark.parametrize(
    "text",
    [
        '[s.a]\nurl = "u" # note\n\n[s.a.h]\nk = "v"\n\n[t]\nx = 1\n',
        '[s.a.h]\nk = "v"\n[t]\nx = 1\n[s.a]\nurl = "u" # note',
        '[s]\na = { url = "u", h = { k = "v" } } # note\n[t]\nx = 1\n',
        '[s]\na = {url="u",h.k="v"} # note\n[t]\nx = 1\n',
        't.x = 1\ns.a.url = "u" # note\ns.a.h.k = "v"\n',
        '[s]\n"a".url = "u" # note\na.h.k = "v"\nb.x = 1\n',
        's = { a = { url = "u", h = { k = "v" } } } # note\n',
        '[t]\nx = """\n[s.a]\n# text\n"""\ny = [\n[1],\n]\n  [s.a] # note\n  url = "u"\n  h.k = "v"\n',
    ],
)
def test_each_way_of_writing_a_toml_table(text):
    old, new = tomllib.loads(text), tomllib.loads(text)
    new["s"]["a"] = {"command": "C:\\sayso", "args": ["run", '"'], "env": {"K": "v"}}
    editor = TomlEditor(text)
    editor.change((), old, new)
    assert tomllib.loads(editor.text) == new and "# note" in editor.text
    editor.change((), new, old)
    assert tomllib.loads(editor.text) == old and "# note" in editor.text
