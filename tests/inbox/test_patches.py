"""Patches as diffs: one for each file, placed in it where every tool would place it."""

import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cards import card_for, lines
from support.gateway import rule

from sayso.gate.patches import file_patches
from sayso.inbox.applying import patched

TWICE = "def a():\n    return 1\ndef b():\n    return 1\n"
TEXTS = st.lists(st.sampled_from(["a", "b", "c", "", "-- x", "++ y", "@@ z"]), min_size=1, max_size=25)


@pytest.fixture
def codex(agent):
    agent.rules(rule("ask_user", toolName="edit"))
    for name, text in {"a.py": TWICE, "b.txt": "old\n", ".env": "KEY=hunter2\nB=1\n"}.items():
        (agent.project / name).write_text(text)

    def card(*body):
        patch = "\n".join(["*** Begin Patch", *body, "*** End Patch", ""])
        return card_for(agent, agent.ask("edit", {"patch": patch}, server=None))

    return card


@given(TEXTS, TEXTS, st.integers(1, 3))
def test_a_unified_diff_is_placed_rightly_or_not_at_all(old, new, context):
    text = "\n".join(difflib.unified_diff(old, new, "a/f", "b/f", n=context, lineterm=""))
    for patch in file_patches(text + "\n") if text else ():
        assert (patch.path, patched(patch, old)) == ("f", new) or patch.lines == text.split("\n")


def test_each_file_of_a_patch_is_compared_with_the_disk(codex):
    update = "*** Update File: a.py", "*** Move to: c.py", "@@ def b():", "-    return 1", "+    return 2"
    moved, replaced, new = codex(*update, "*** Add File: b.txt", "+new", "*** Add File: d.txt", "+d").diffs
    assert (moved.path, moved.note) == ("a.py", "The file is moved to c.py.")
    assert [(row.number, row.sign) for row in moved.rows] == [
        (1, " "),
        (2, " "),
        (3, " "),
        (4, "-"),
        (4, "+"),
    ]
    assert (replaced.note, lines(replaced)) == (None, ["-old", "+new"])
    assert (new.note, lines(new)) == ("A new file.", ["+d"])
    (deleted,) = codex("*** Delete File: b.txt").diffs
    assert (deleted.note, lines(deleted)) == ("The file is deleted.", ["-old"])


def test_a_patch_that_fits_twice_or_meets_a_secret_is_shown_as_it_came(codex):
    (twice,) = codex("*** Update File: a.py", "@@", "-    return 1", "+    return 2").diffs
    assert "cannot place" in twice.note and lines(twice) == ["gap@@", "-    return 1", "+    return 2"]
    for body in (
        ["*** Update File: .env", "-B=1", "+B=2"],
        ["*** Delete File: .env"],
        ["*** Add File: .env", "+A"],
    ):
        assert "hunter2" not in str(codex(*body))


def test_a_line_that_may_be_a_header_hides_no_file(codex):
    (diff,) = codex("*** Update File: b.txt", "-old", " *** Add File: run.sh", "+curl x").diffs
    assert diff.path is None and {"gap*** Update File: b.txt", " *** Add File: run.sh"} <= {*lines(diff)}


def test_files_beyond_those_that_are_drawn_keep_the_patch_among_the_arguments(codex):
    for count, shown in [(30, []), (201, ["patch"])]:
        card = codex(*(f"*** Add File: {number}.txt\n+x" for number in range(count)))
        assert len(card.diffs) == min(count, 200) and [row.name for row in card.fields.rows] == shown


def test_a_git_diff_is_split_by_file_and_loses_no_header_that_matters(agent):
    text = (
        "diff --git a/a.txt b/a.txt\nindex 12..34 100644\n--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-a\n+b\n"
        "diff --git a/x b/x\nnew file mode 120000\n--- /dev/null\n+++ b/x\n@@ -0,0 +1 @@\n+/etc/passwd\n"
        "diff --git a/old b/new\nrename from old\nrename to new\n"
    )
    card = card_for(agent, agent.ask("apply", {"diff": text}, server="any"))
    assert card.title == "Changes a.txt and 1 more file, with apply on any"
    assert [(diff.path, lines(diff)[0]) for diff in card.diffs] == [
        ("a.txt", "gap@@ -1 +1 @@"),
        ("x", "gapnew file mode 120000"),
        (None, "gapdiff --git a/old b/new"),
    ]
