"""Messages and mailboxes as documents."""

from __future__ import annotations

import codecs
import email
import re
import time
from collections.abc import Iterable, Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.utils import getaddresses, parsedate_to_datetime
from itertools import chain, pairwise
from typing import Any

from sayso.assistant.memory.entities import is_organisation
from sayso.assistant.memory.pages import Unreadable, decode, html_text, milliseconds
from sayso.assistant.memory.records import Document, Mention

_HEADER = re.compile(rb"[!-9;-~]+:")
_MESSAGE_ID = re.compile(rb"^message-id:\s*(<[!-~]{1,300}>)", re.IGNORECASE | re.MULTILINE)
_REPLY = re.compile(r"^(?:(?:re|fwd?|aw|wg|sv)\s*:\s*)+", re.IGNORECASE)
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[bBqQ]\?[^?]*\?=(?:\s+(?==\?))?)+")
_DEGREE = re.compile(r",? (?:Ph\.?D|M\.?D|MBA|Esq)\.?$| \(.*\)$")
_FREE_MAIL = re.compile(r"(?:gmail|googlemail|outlook|hotmail|live|yahoo|icloud|me|aol|proton\w*|gmx|qq)\.")


class _TolerantMessage(Message):
    """The standard parser fails on a parameter that is given both whole and in numbered parts."""

    def get_param(
        self, param: str, failobj: Any = None, header: str = "content-type", unquote: bool = True
    ) -> Any:
        try:
            return super().get_param(param, failobj, header, unquote)
        except (TypeError, ValueError):
            whole = Message()
            whole[header] = re.sub(r';\s*[\w-]+\*\d+\*?=(?:"[^"]*"|[^;]*)', "", _header(self, header))
            return whole.get_param(param, failobj, header, unquote)


def split_mailbox(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Not every program escapes "From " in a body, so a separator must also have a header after it."""
    message: list[bytes] | None = None
    lines = (part for line in lines for part in line.splitlines(keepends=True))  # a lone CR ends one too
    for line, following in pairwise(chain(lines, [b""])):
        if message is None:
            if line.removeprefix(codecs.BOM_UTF8).startswith(b"From "):
                message = []
            elif line.strip():
                raise Unreadable('it is not an mbox file: it does not begin with "From "')
        elif (
            line.startswith(b"From ")
            and _HEADER.match(following)
            and (not message or not message[-1].strip() or re.search(rb"\d:\d\d", line))
        ):
            yield b"".join(message).rstrip()
            message = []
        else:
            message.append(line[1:] if line.startswith(b">") and re.match(rb">+From ", line) else line)
    if message:
        yield b"".join(message).rstrip()


def message_id(data: bytes) -> str | None:
    found = _MESSAGE_ID.search(re.split(rb"\n\r?\n", data, maxsplit=1)[0])
    return found[1].decode() if found else None


def read_message(data: bytes, name: str) -> Document:
    try:
        # The older, default policy: the newer one raises all manner of errors on malformed headers.
        message = email.message_from_bytes(data.removeprefix(codecs.BOM_UTF8).lstrip(), _TolerantMessage)
        if not any(header in message for header in ("From", "To", "Subject", "Date")):
            raise Unreadable("it is not a mail message")
        return _document(message, name)
    except RecursionError:
        raise Unreadable("it is nested too deeply") from None


def _document(message: Message, name: str) -> Document:
    subject = _words(_header(message, "Subject"))
    topic = _REPLY.sub("", subject)
    mentions: list[Mention] = [("topic", topic)] if topic else []
    lines = []
    for field in ("From", "To", "Cc", "Date", "Subject"):
        if value := _header(message, field):
            lines.append(f"{field}: {_words(value)}")
            if field in ("From", "To", "Cc"):
                mentions += _correspondents(value)
    text = "\n\n".join(["\n".join(lines), *_bodies(message)])
    return Document(subject or name, text, _time(message), tuple(mentions))


def _time(message: Message) -> int | None:
    """When it was sent or, if the sender's clock was absurd, when it arrived."""
    dates = [_header(message, "Date")]
    dates += [str(value).rpartition(";")[2] for value in message.get_all("Received", [])]
    fallback = None
    for date in dates:
        try:
            when = milliseconds(parsedate_to_datetime(date))
        except (ValueError, OverflowError):
            continue
        if when < (time.time() + 86400) * 1000:
            return when
        fallback = 0  # not the file's time, which would put it first among the newest all the same
    return fallback


def _correspondents(header: str) -> Iterator[Mention]:
    for encoded, address in getaddresses([header]):
        name = _words(encoded).strip("'\" ")
        if name and "@" not in name:
            if is_organisation(name):
                yield "organisation", name
            else:
                name = _DEGREE.sub("", name)
                yield "person", " ".join(reversed(name.split(", ", 1)))  # "Byron, Ada"
        if "@" in address:
            yield "address", address.lower()
            if not _FREE_MAIL.match(domain := address.rpartition("@")[2].lower()):
                yield "organisation", domain


def _bodies(part: Message) -> Iterator[str]:
    if part.is_multipart():
        children = [child for child in part.get_payload() if isinstance(child, Message)]
        if part.get_content_type() == "message/rfc822":
            yield from (_document(child, "").text for child in children)
        elif part.get_content_subtype() == "alternative":
            # The plainest comes first, but some senders leave it empty.
            yield next(filter(None, ("\n\n".join(_bodies(child)).strip() for child in children)), "")
        else:
            for child in children:
                yield from _bodies(child)
    elif part.get_content_disposition() == "attachment" or part.get_content_maintype() not in (
        "text",
        "multipart",  # one whose boundary is missing, so that its body was left whole
    ):
        if name := part.get_filename():
            yield f"Attachment: {_words(name.encode(errors='replace').decode())}"
    elif isinstance(data := part.get_payload(decode=True), bytes):
        text = _lenient(data, part.get_content_charset())
        yield html_text(text)[1] if part.get_content_subtype() == "html" else text.strip()


def _header(message: Message, field: str) -> str:
    values = [value for name, value in message.raw_items() if name.lower() == field.lower()]
    return " ".join(_lenient(", ".join(values).encode(errors="surrogateescape"), None).split())


def _words(header: str) -> str:
    def decoded(match: re.Match[str]) -> str:
        try:
            parts = decode_header(match[0])
        except (HeaderParseError, UnicodeError):
            return match[0]
        return "".join(part if isinstance(part, str) else _lenient(part, label) for part, label in parts)

    return _ENCODED_WORDS.sub(decoded, header)


def _lenient(data: bytes, charset: str | None) -> str:
    """Nobody can save a received message again, so one bad byte must not cost the whole of it."""
    try:
        return decode(data, charset)
    except Unreadable:
        return data.decode(errors="replace").replace("\0", "").replace("\r\n", "\n")
