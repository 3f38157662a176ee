from hypothesis import given
from hypothesis import strategies as st

from sayso.base.text import visible
from sayso.gate.summary import arguments
from sayso.inbox.fields import fields_of
from sayso.inbox.readable import pieces


@given(st.text(st.one_of(st.characters(exclude_categories=()), st.sampled_from("\n\t \u202e\ufe0fé"))))
def test_pieces_lose_nothing_and_hide_nothing(text):
    body = text.rstrip(" ")
    parts = pieces(text)
    assert "".join(parts) == "".join(one if one in "\n\t" else visible(one) for one in body) + "␣" * (
        len(text) - len(body)
    )
    assert all(line in text for plain in parts[::2] for line in plain.split("\n"))


def test_binary_data_is_spelt_out_in_few_pieces():
    drawn = pieces("a\x01" * 50_000)
    assert len(drawn) < 5000 and "".join(drawn) == "a\\u0001" * 50_000


def test_padding_cannot_push_what_aims_a_call_out_of_sight():
    script = "ls" + "\n" * 5000 + "rm -r ." + "\n" * 5000
    args = {f"note{number}": "x" for number in range(100)} | {
        "job": {"script": script, "odd": "eve@example.net"}
    }
    shown = fields_of(args)
    assert [(row.name, *row.head) for row in shown.rows[:2]] == [
        ("job.script", script),
        ("job.odd", "eve@example.net"),
    ]
    assert shown.shortened and len(shown.rows) + shown.more == 102
    assert len(fields_of(args, whole=True).rows) == 102
    switched = fields_of({**args, "purge": True, "env": "production"})
    assert {"purge", "env"} <= {row.name for row in switched.rows[:4]}


@given(st.integers(20, 100), st.integers(1, 40), st.sampled_from("/\\"))
def test_a_long_path_keeps_its_files_name(width, length, separator):
    name = "n" * length + ".py"
    assert f'{name}"' in arguments(
        {"path": separator.join(["C:", *["folder"] * 30, name]), "content": "x" * 500}, width
    )


def test_the_log_shows_the_files_name_and_finds_a_tool_by_its_clients_name(agent, owner):
    agent.rules('[[rule]]\ndecision = "allow"\nmcpName = "files"\n')
    agent.call("write", {"path": "/srv/" + "folder/" * 20 + "cart.py", "content": "x" * 200}).result(20)
    assert "cart.py" in owner.cli("log", "files__write").stdout


def test_values_and_names_that_differ_look_different():
    args = {"a": {"b": True}, "a.b": "true", "c": "", "d": None, "e": ["x", 1]}
    assert [(field.name, *field.head) for field in fields_of(args).rows] == [
        ("a.b", "true"),
        ('"a.b"', '"true"'),
        ("c", '""'),
        ("d", "null"),
        ("e", '["x",1]'),
    ]
