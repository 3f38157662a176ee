"""Text, Markdown and HTML files as documents."""

from __future__ import annotations

import codecs
import re
import time
from datetime import UTC, datetime
from html.parser import HTMLParser

from sayso.assistant.memory.records import Document, Mention
from sayso.base.errors import SaysoError

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
# Labels that browsers and mail programs take to mean a larger character set.
_WIDER = {"iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}
_CHARSET = re.compile(rb"""<meta[^>]{0,200}charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"^(title|date|tags|author):[ \t]*(.*(?:\n[ \t]*- .*)*)", re.MULTILINE | re.IGNORECASE)
_UNDERLINED = re.compile(
    r"^(?:(?P<over>[!-/:-@\[-`{-~])(?P=over)++ *\n)?(?P<title>(?=.*\w).{1,200})\n"
    r"(?P<under>(?P<mark>[!-/:-@\[-`{-~])(?P=mark)++) *$",
    re.MULTILINE,
)
_HIDDEN = {"script", "style", "template", "noscript", "svg"}
_BREAKS = {
    **dict.fromkeys(("p", "blockquote", "pre", "table", "ul", "ol", "dl", "section", "article", "hr"), 2),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6", "header", "footer", "nav", "aside", "figure"), 2),
    **dict.fromkeys(("br", "div", "li", "tr", "dt", "dd", "option", "summary", "address", "caption"), 1),
}


class Unreadable(SaysoError):
    """The message completes "skipped FILE: "."""


def decode(data: bytes, declared: str | None = None) -> str:
    """A BOM, else the declared encoding, else UTF-8, else Windows-1252 if the text looks Western."""
    marked = next((name for bom, name in _BOMS.items() if data.startswith(bom)), None)
    label = _codec(declared)
    # Nearly any bytes are valid Latin-1, so that label is believed only once UTF-8 has failed.
    guesses = [marked] if marked else ["utf-8"] if label in (None, "cp1252") else [label or "", "utf-8"]
    attempts = [(encoding, errors) for errors in ("strict", "replace") for encoding in guesses]
    if not marked and (label == "cp1252" or not re.search(rb"[\x80-\xff]{4}", data)):
        attempts.append(("cp1252", "replace"))
    for encoding, errors in attempts:
        try:
            text = data.decode(encoding, errors)
            text.encode()  # some codecs let lone surrogates through
        except (UnicodeError, LookupError):
            continue
        if (
            errors == "replace"
            and not marked
            and not _is_mostly_sound(text, last_resort=encoding == "cp1252")
        ):
            continue
        if "\0" in text:
            raise Unreadable("it is not text")
        return text.replace("\r\n", "\n").replace("\r", "\n")
    raise Unreadable("it is not text, or its encoding is unknown; save it as UTF-8")


def _is_mostly_sound(text: str, *, last_resort: bool) -> bool:
    """Whether the bad bytes are strays. In the wrong encoding, they outnumber the characters that decode."""
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    strays = text.count("\ufffd")
    if strays <= 3:
        return last_resort or strays * 2 <= beyond_ascii
    return strays * 4 <= beyond_ascii


def read_text(data: bytes, name: str) -> Document:
    return Document(name, decode(data))


def read_restructured(data: bytes, name: str) -> Document:
    """Headings are rewritten as in Markdown, where chunking and topics look for them."""
    styles: list[tuple[bool, str]] = []  # a heading's level is the order in which its style first appears
    titles: list[str] = []

    def heading(match: re.Match[str]) -> str:
        title, style = match["title"].strip(), (bool(match["over"]), match["mark"])
        if len(match["under"]) < min(len(title), 4) or (match["title"][0] == " " and not match["over"]):
            return match[0]
        if style not in styles:
            styles.append(style)
        titles.append(title)
        return f"{'#' * min(styles.index(style) + 1, 6)} {title}"

    text = _UNDERLINED.sub(heading, decode(data))
    return Document(titles[0] if titles else name, text)


def read_markdown(data: bytes, name: str) -> Document:
    text = decode(data)
    front = _FRONT_MATTER.match(text)
    fields = {key.lower(): value.strip(" \t\"'") for key, value in _FIELD.findall(front[1] if front else "")}
    heading = re.match(r"\s*# +(.+)", text[front.end() if front else 0 :])
    tags = [tag.strip(" \t\"'#-") for tag in re.split(r"[][,\n]", fields.get("tags", ""))]
    mentions: list[Mention] = [("topic", tag) for tag in tags if tag]
    if (author := fields.get("author")) and not re.search(r"[\n[]", author):
        mentions.append(("person", author))
    title = fields.get("title") or (heading[1].strip(" #") if heading else name)
    return Document(title, text, _iso_time(fields.get("date", "")), tuple(mentions))


def read_html(data: bytes, name: str) -> Document:
    declared = _CHARSET.search(data[:4096])
    title, text = html_text(decode(data, declared[1].decode() if declared else None))
    return Document(title or name, text)


def html_text(html: str) -> tuple[str, str]:
    """The title, and the words that a reader would see, with headings marked as in Markdown."""
    page = _Page()
    try:
        page.feed(html)
        page.close()
    except AssertionError:  # how the parser refuses a malformed declaration
        raise Unreadable("its HTML is malformed") from None
    return " ".join("".join(page.title).split()), "".join(page.text).strip()


def milliseconds(when: datetime) -> int:
    return int((when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp() * 1000)


def _codec(label: str | None) -> str | None:
    try:
        name = codecs.lookup(label or "").name
    except (LookupError, ValueError):
        return None
    return _WIDER.get(name, name)


def _iso_time(text: str) -> int | None:
    try:
        when = milliseconds(datetime.fromisoformat(text))
    except ValueError:
        return None
    # A note may be dated for a day to come, but not for years ahead.
    return when if when < (time.time() + 366 * 86400) * 1000 else None


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.title: list[str] = []
        self.text: list[str] = []
        self._open = dict.fromkeys([*_HIDDEN, "title", "pre"], 0)
        self._newlines = 0  # owed before the next text

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._edge(tag, 1)
        if re.fullmatch("h[1-6]", tag):
            self.handle_data("#" * int(tag[1]) + " ")
        elif tag in ("td", "th"):
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        self._edge(tag, -1)

    def handle_data(self, data: str) -> None:
        if any(self._open[tag] for tag in _HIDDEN):
            return
        if self._open["title"]:
            self.title.append(data)
            return
        if not self._open["pre"]:
            data = re.sub(r"\s+", " ", data)
            if self._newlines or (self.text and self.text[-1].endswith(" ")):
                data = data.lstrip()
        if data:
            self.text.append("\n" * self._newlines + data)
            self._newlines = 0

    def _edge(self, tag: str, step: int) -> None:
        if tag in self._open:
            self._open[tag] = max(self._open[tag] + step, 0)
        self._newlines = max(self._newlines, _BREAKS.get(tag, 0))
