"""The manual leads only to pages, headings, commands and options that exist."""

import re
from pathlib import Path

import click
import pytest

from sayso.cli.main import sayso

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "tests/README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```.*?^ *```", re.M | re.S)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_lines(page):
    """The words after `sayso`, up to a server's command, a quoted value or the shell's syntax."""
    shown = re.findall(r"`sayso ([^`]+)`", prose(page))
    for block in FENCED.findall(page.read_text("utf-8")):
        shown += re.findall(r"^ *(?:\$ )?sayso ([a-z].*)", block, re.M)
    return [re.split(r" -- |[#|>&'\"]", line)[0].split() for line in shown]


def unknown_in(words):
    command, context = sayso, click.Context(sayso)
    while words and isinstance(command, click.Group) and re.fullmatch("[a-z]+", words[0]):
        command = command.get_command(context, words[0])
        if command is None:
            return words[:1]
        words = words[1:]
    options = {name for each in command.get_params(context) for name in (*each.opts, *each.secondary_opts)}
    return [word for word in words if word.startswith("--") and word.partition("=")[0] not in options]


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_commands_and_options_exist():
    lines = [(page.name, words) for page in PAGES for words in command_lines(page)]
    assert len(lines) > 100
    assert [(name, words) for name, words in lines if unknown_in(words)] == []
