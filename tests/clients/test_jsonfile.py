import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.base.errors import FileError
from sayso.base.jsonfile import parse_json, read_json

VALUE = {"url": "https://example.com/a//b", "args": ["/* x */", ",]", 'é"//'], "n": 10**30}
COMMENTED = r"""// mine
{
  "url": "https://example.com/a//b", /* it's "the"
  one */
  "args": ["/* x */", ",]", "é\"//", // last
  ],
  "n": 1000000000000000000000000000000,
}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("text", [json.dumps(VALUE, indent=2), COMMENTED], ids=["plain", "commented"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text, newline, encoding):
    (tmp_path / "a.json").write_bytes(text.replace("\n", newline).encode(encoding))
    assert read_json(tmp_path / "a.json") == VALUE


@pytest.mark.parametrize("text", ["", " \n", "\ufeff", "// nothing yet\n"])
def test_an_empty_file_is_an_empty_object(text):
    assert parse_json(text, "a.json") == {}


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ('/* a\nb */ {\n"a": 1\n"b": 2}', 4, "commas"),
        ('{\n"a": “b”}', 2, "curly"),
        ('{\n\n"a": "C:\\Users"}', 3, "backslash"),
        ('{"a": [,]}', 1, "brackets"),
        ('{\n"a": 1,\n', 2, "brackets"),
        ("{} /* open", 1, "brackets"),
        ("[" * 100_000, None, "nested"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_an_error_names_the_file_the_line_and_the_fix(text, line, advice):
    with pytest.raises(FileError, match=advice) as caught:
        parse_json(text, "a.json")
    assert (caught.value.file, caught.value.line) == ("a.json", line)


@given(st.lists(st.text('/*",]}\\ \na')))
def test_nothing_inside_a_string_is_taken_for_a_comment(strings):
    text = "[" + "".join(f"{json.dumps(string)}, // note\n" for string in strings) + "]"
    assert parse_json(text, "a.json") == strings
