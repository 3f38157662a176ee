"""`sayso replay` with rules on files, hosts and vouching."""

from support.touching import make_calls


def replay(history, text, *flags):
    draft = history.user.write(history.user.root / "draft.toml", f"[[rule]]\n{text}\n")
    rows = history.json("replay", "--policy", draft, *flags)
    return [(row["tool"], row["after"], row["unknown"]) for row in rows]


def test_known_servers_and_built_in_tools_are_judged_as_they_were_called(history):
    project = history.user.project
    (project / ".git").mkdir()
    (project / "src").mkdir()
    make_calls(
        history.user,
        ("filesystem", "write_file", {"path": str(project / "a.md"), "content": "x" * 5000}),
        (None, "shell", {"command": "touch ../b.md"}),
        (None, "shell", {"command": "touch ../../c.md"}),
        ("fetch", "fetch", {"url": "https://a.test/?token=secret"}),
        folder=project / "src",
    )
    edits = replay(history, 'writes = { under = "${project}" }\ndecision = "allow"')
    assert edits == [("write_file", "allow", None), ("shell", "allow", None)]
    assert replay(history, 'hosts = "a.test"\ndecision = "deny"') == [("fetch", "deny", None)]


def test_it_says_what_it_cannot_know(history):
    make_calls(history.user, (None, "shell", {"command": "make " + "a " * 3000}))
    history.calls("send", {"to": "kim@example.com"})
    assert replay(history, 'reads = "*.pem"\ndecision = "deny"') == [("shell", "undecidable", "values")]
    draft = 'mcpName = "files"\nvouched = true\ndecision = "allow"'
    assert replay(history, draft) == [("send", "undecidable", "vouched")]
    assert "vouched for" in history.cli("replay", "--policy", history.user.root / "draft.toml")
