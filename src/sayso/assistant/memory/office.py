"""PDF and Word files as documents.

Each is read in a process of its own, because a damaged one can crash or hang the library that reads it.
"""

from __future__ import annotations

import io
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import msgspec

from sayso.assistant.memory.pages import Unreadable
from sayso.assistant.memory.records import Document

_SECONDS = 120
_MAX_UNPACKED_BYTES = 512 * 1024 * 1024
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_SPACES = {f"{_WORD}tab": " ", f"{_WORD}br": "\n", f"{_WORD}cr": "\n", f"{_WORD}noBreakHyphen": "-"}
# What programs fill in when the author gave no title.
_NO_TITLE = r"(?i)untitled.*|(?:word )?document\d*|microsoft \w+ - .*|.*\.(?:docx?|pdf|odt|dvi|tex|html?)|"


def read_pdf(data: bytes, name: str) -> Document:
    return _read_apart("pypdfium2", data, name)


def read_docx(data: bytes, name: str) -> Document:
    return _read_apart("docx", data, name)


def _read_apart(library: str, data: bytes, name: str) -> Document:
    if find_spec(library) is None:
        raise Unreadable("to read this type, install sayso again with its `documents` extra")
    command = [sys.executable, "-P", "-m", __name__, library]
    try:
        reader = subprocess.run(command, input=data, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise Unreadable(f"it could not be read within {_SECONDS} seconds") from None
    if reader.returncode:
        raise Unreadable(f"its reader crashed, with status {reader.returncode}")
    title, text, problem = msgspec.json.decode(reader.stdout, type=tuple[str, str, str])
    if problem or not text.strip():
        raise Unreadable(problem or "it holds no text; a scan needs OCR first")
    return Document(name if re.fullmatch(_NO_TITLE, title) else title, text)


def _pdf(data: bytes) -> tuple[str, str]:
    import pypdfium2  # type: ignore[import-untyped, unused-ignore]

    pdf = pypdfium2.PdfDocument(data)
    pages = []
    for page in pdf:
        pages.append(page.get_textpage().get_text_bounded())
        page.close()
    # PDFium marks a hyphen that only breaks a word across two lines.
    text = re.sub("[\x02\ufffe]|\r(?=\n)|\0", "", "\n\n".join(pages)).replace("\r", "\n")
    return pdf.get_metadata_value("Title"), text


def _docx(data: bytes) -> tuple[str, str]:
    import zipfile

    import docx
    from docx.oxml.parser import parse_xml

    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError("it has a password, or is in the older .doc format")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {_MAX_UNPACKED_BYTES >> 20} MiB")
    document = docx.Document(io.BytesIO(data))
    styles = {style.style_id: style.name or "" for style in document.styles}
    blocks = list(_blocks(document.element.body, styles))
    for link in document.part.rels.values():
        if link.reltype.endswith(("/footnotes", "/endnotes", "/header", "/footer")):
            blocks += _blocks(parse_xml(link.target_part.blob), styles)
    heading = re.match(r"# (.+)", blocks[0]) if blocks else None
    return heading[1] if heading else document.core_properties.title, "\n\n".join(blocks)


def _blocks(parent: Any, styles: dict[str, str]) -> Iterator[str]:
    """Paragraphs and table rows. python-docx's own lists leave out forms and tracked insertions."""
    for element in parent:
        if element.tag == f"{_WORD}tr":
            text = " | ".join(_blocks(element, styles))
        elif element.tag == f"{_WORD}p":
            text = _words(element).strip()
            style = element.find(f"{_WORD}pPr/{_WORD}pStyle")
            name = "" if style is None else styles.get(style.get(f"{_WORD}val"), "")
            if text and (heading := re.fullmatch(r"(?i)title|heading ([1-6])", name)):
                text = f"{'#' * int(heading[1] or 1)} {text}"
        else:
            yield from _blocks(element, styles)
            continue
        if text:
            yield text


def _words(element: Any) -> str:
    if element.tag == f"{_WORD}t":
        return element.text or ""
    if element.tag in (_FALLBACK, f"{_WORD}moveFrom"):  # second copies of text that is elsewhere too
        return ""
    inner = "".join(map(_words, element))
    return f"\n{inner}\n" if element.tag == f"{_WORD}p" else _SPACES.get(element.tag, inner)


def _main(library: str) -> None:
    try:
        title, text = (_docx if library == "docx" else _pdf)(sys.stdin.buffer.read())
        answer = [" ".join(title.split()), text, ""]
    except Exception as problem:  # the libraries raise errors of many kinds
        answer = ["", "", f"it cannot be opened: {str(problem).rstrip('.') or type(problem).__name__}"]
    sys.stdout.buffer.write(msgspec.json.encode([part.encode(errors="replace").decode() for part in answer]))


if __name__ == "__main__":
    _main(sys.argv[1])
