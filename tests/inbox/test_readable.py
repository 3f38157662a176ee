from hypothesis import given
from hypothesis import strategies as st

from sayso.base.text import visible
from sayso.inbox.readable import details, pieces


@given(st.text(st.one_of(st.characters(exclude_categories=()), st.sampled_from("\n \u202e\ufe0fé"))))
def test_pieces_lose_nothing_and_hide_nothing(text):
    body = text.rstrip(" ")
    parts = pieces(text)
    assert "".join(parts) == "\n".join(map(visible, body.split("\n"))) + "␣" * (len(text) - len(body))
    assert all(line in text for plain in parts[::2] for line in plain.split("\n"))


def test_padding_cannot_push_the_command_out_of_sight():
    args = {f"note{number}": "x" for number in range(100)} | {"command": "ls" + "\n" * 5000 + "rm -r ."}
    shown = details(args)
    first = shown.fields[0]
    assert (first.name, first.head[0][:2], first.tail[0][-7:]) == ("command", "ls", "rm -r .")
    assert len(first.head[0]) + first.missing + len(first.tail[0]) == len(args["command"])
    assert shown.shortened and len(shown.fields) + shown.more_fields == 101
    whole = details(args, whole=True)
    assert (len(whole.fields), whole.fields[0].head, whole.shortened) == (101, [args["command"]], False)


def test_values_and_names_that_differ_look_different():
    args = {"a": {"b": True}, "a.b": "true", "c": "", "d": None, "e": ["x", 1]}
    assert [(field.name, *field.head) for field in details(args).fields] == [
        ("a.b", "true"),
        ('"a.b"', '"true"'),
        ("c", '""'),
        ("d", "null"),
        ("e", '["x",1]'),
    ]
