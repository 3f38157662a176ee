"""The shapes of values. Finding an address is broad, and matching one is narrow.

Each pattern is anchored, bounded or never gives back, so time is linear in the text.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

_OPENING, _CLOSING = "\"'`“‘„«([{<¿¡", "\"'`”’“»)]}>,;:!?.…"
# Chinese and Japanese have no spaces, so a change of script ends a word.
_UNSPACED = re.compile(
    "([\u3040-\u30ff\u3400-\u9fff]+)|[\u3001\u3002\u300c-\u300f\uff01\uff08\uff09\uff0c\uff1a]"
)
_SEPARATORS = re.compile(r"""[\s,;<>()\[\]{}"`|*]+""")
_WEB = re.compile(
    r"(?:https?://)?(?:www\.(?=[^./]+\.))?((?:[\w-]++\.)++[\w-]++(?::\d+)?)([/?#].*)?", re.I | re.A
)
_URL = re.compile(r"([a-z][a-z0-9+.-]*+://[^/?#]*+)(.*)", re.I | re.A)
_HOST = re.compile(r"(?<![\w-])(?:[\w-]{1,63}+\.){1,10}([^\W\d_]{2,24}+|xn--[\w-]++)(?![\w-])(/)?")
_IP = re.compile(
    r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\d)|(?<![\w:])(?:[0-9a-f]{0,4}:){3,7}[0-9a-f]{1,4}\b", re.I
)
_SCHEME = re.compile(r"://|^[/\\]{2}\w|^(?:mailto|tel|sms|data|javascript):\S", re.I)
_MAIL = re.compile(r"\S@\S")
_ACCOUNT = re.compile(
    r"[a-z]{2}\d\d(?=[a-z]*\d)[a-z0-9]{8,30}|0x[0-9a-f]{40}|bc1[a-z0-9]{20,80}", re.I | re.A
)
_DIGITS = re.compile(r"\+?\d{7,}")
_PHONE = re.compile(
    r"(?:[a-z]{2,12}:)?\+?\d{7,}+(?:[,;]*+(?:x|ext=?|#)\d{1,6})?", re.I
)  # "sms:", and an extension
_CHANNEL = re.compile(r"[a-z]{2,12}:(?=\+\d{7,15}$)")
_GROUPED = re.compile(
    r"\b[A-Za-z]{2}\d\d(?:[ -](?:[A-Z0-9]{4}|(?=[a-z]{0,3}\d)[a-z0-9]{4})\b){2,7}(?:[ -]\d{1,3}\b)?"
    r"|(?<![\w.+-])\+?\(?\d{1,5}(?:(?:\) ?| \(|[ -])\d{1,8}){1,6}(?!\w)"
)
_GAP_IN_NUMBER = re.compile(r"\d[ )-]")
_PLAIN_ID = re.compile(r"\w++|[A-Za-z]-\w++|[A-Za-z]{3,}+-\w++", re.A).fullmatch
_PLAIN_MAIL = re.compile(r"[\w.+-]++@[\w.-]++", re.A).fullmatch
_PLAIN_WORDS = re.compile(r"[A-Za-z]++(?: [A-Za-z]++)++[.!?]?").fullmatch
_GROUPING = re.compile(r"[\s()-]+")
_LONG_NUMBER = re.compile(r"(?<!\d)(?<!\d\.)\d{6,}")
_DAY, _TIME = (
    r"\d{4}-[01]\d-[0-3]\d",
    r"[0-2]?\d:[0-5]\d(?::\d\d(?:\.\d{1,9})?)?(?: ?[ap]m|Z|[+-]\d\d:?\d\d)?",
)
_DATE = re.compile(rf"{_DAY}(?:[T ]{_TIME})?|{_TIME}|[0-3]?\d[/.][0-3]?\d[/.]\d{{4}}", re.I)
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,30})(?:\.\d{1,30})?", re.A)
_AMOUNT = re.compile(r"[$€£¥]?(-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)[$€£¥%]?")
_REMOTE_PATH = re.compile(r"(?:[\w-]++\.)++[\w-]++:[/~]")  # as scp and rsync write it
_MAY_HOLD_ADDRESS = re.compile(r"[^A-Za-z\s,;!?'\".]|\.\S|\s\.| dot ", re.I | re.A)
_SPELT_DOT = re.compile(r" ?[\[({] ?(?:\.|dot) ?[\])}] ?| dot | \. ?|。", re.I)
_SPELT_AT = re.compile(r" ?[\[({] ?(?:@|at) ?[\])}] ?| @ |@ ", re.I)

# No top-level domain is spelt like these.
_FILE_ENDINGS = frozenset(
    "txt doc docx xls xlsx ppt pptx odt ods pdf csv tsv rtf json jsonl yaml yml toml xml html htm css js jsx "  # noqa: SIM905
    "ts tsx png jpg jpeg gif svg wav log ini cfg conf lock sql tar gz go rb cpp ipynb ics eml".split()
)
# These are domains too, but in a sentence they are nearly always files.
_LIKELY_FILE_ENDINGS = frozenset({"md", "py", "rs", "sh", "java", "zip"})


def words(text: str) -> list[str]:
    """The words of a text, without the punctuation around them."""
    if not text.isascii():
        text = _UNSPACED.sub(lambda match: f" {match[1] or ''} ", text)
    return [word for raw in text.split() if (word := bare(raw))]


def bare(word: str) -> str:
    word = word.lstrip(_OPENING).rstrip(_CLOSING)
    if word[:1] == "*" == word[-1:]:  # emphasis; a star at one end only is a pattern
        word = word.strip("*").rstrip(_CLOSING)
    return word


def pieces(text: str) -> list[str]:
    """Like `words`, but also split at brackets and commas, as in a Markdown link or a list."""
    return words(_SEPARATORS.sub(" ", text))


def canonical(value: str) -> str:
    """One spelling for values that surely mean the same. A look-alike stays different."""
    if value.isalpha() or _PLAIN_ID(value):
        return _lower(value)
    if _PLAIN_MAIL(value) or _PLAIN_WORDS(value):
        return value.lower()
    if channel := _CHANNEL.match(value):  # "whatsapp:+14155550142" reaches that number
        return value[channel.end() :]
    if (squeezed := _GROUPING.sub("", value)) != value and _is_account(squeezed) and value[0] != "-":
        return squeezed.lower()
    if link := _WEB.fullmatch(value) or _URL.fullmatch(value):
        return _lower(link[1]) + (link[2] or "").removesuffix("/")  # the case of a path matters
    return " ".join(_lower(value).removeprefix("mailto:").split())


def number(value: object) -> str | None:
    """One spelling for 12, 12.0 and "12.00". None for what is no number."""
    if type(value) is int and abs(value) < 10**30:
        return str(value)
    if isinstance(value, bool) or not isinstance(value, (str, int, float)):
        return None
    text = (
        value if isinstance(value, str) else f"{Decimal(value if isinstance(value, int) else repr(value)):f}"
    )
    if not _NUMBER.fullmatch(text):
        return None
    return text.rstrip("0").removesuffix(".") if "." in text else text


def amount(text: str) -> str | None:
    """The number in "$1,250.50" or "10%"."""
    found = _AMOUNT.fullmatch(text)
    return number(found[1].replace(",", "")) if found else None


def is_spelt_like_a_file(host: str) -> bool:
    """Anyone can register `readme.md`, or a name under `.zip`."""
    name, _, ending = host.rpartition(".")
    return ending in _LIKELY_FILE_ENDINGS and bool(name) and "/" not in name and "@" not in name


def is_date(value: str) -> bool:
    return _DATE.fullmatch(value) is not None


def is_address(value: str, *, is_file: bool = False, is_id: bool = False) -> bool:
    """Whether a value is, or holds, a mail address, a URL, a host, or an account or phone number."""
    if value.isalpha() and value.isascii():
        return False
    if _PLAIN_MAIL(value):
        return True
    text = _unmasked(value)
    squeezed = _GROUPING.sub("", text)
    if (
        _MAIL.search(squeezed)
        or _SCHEME.search(squeezed)
        or _IP.search(squeezed)
        or _ACCOUNT.fullmatch(squeezed)
    ):
        return True
    if not is_id and _PHONE.fullmatch(squeezed.replace(".", "").replace("/", "")):
        return True
    if is_file:
        return _REMOTE_PATH.match(text) is not None
    hosts = _HOST.finditer(re.sub(r"\. (?=[a-z])", ".", text))
    return any(host[1].lower() not in _FILE_ENDINGS for host in hosts) or any(map(_is_account, pieces(text)))


def is_only_a_link(text: str) -> bool:
    """Whether a text is a mail address, a URL or a host, and nothing more."""
    if len(text) > 2000 or not _MAY_HOLD_ADDRESS.search(text):
        return False
    found = _unmasked(text).split()
    return len(found) == 1 and _is_link(found[0]) and found[0][0] not in "{[<!"


def addresses_in(prose: str) -> Iterator[str]:
    """The addresses in a text, and its long numbers, which may be accounts or codes."""
    if not _MAY_HOLD_ADDRESS.search(prose):
        return
    text = _unmasked(prose)
    yield from grouped_numbers(text)
    for piece in pieces(text):
        if not piece.isalpha() and (_is_link(piece) or _ACCOUNT.search(piece) or _LONG_NUMBER.search(piece)):
            yield piece


def grouped_numbers(text: str) -> Iterator[str]:
    """Account and phone numbers that are written in groups."""
    for match in _GROUPED.finditer(_DATE.sub("/", text)) if _GAP_IN_NUMBER.search(text) else ():
        squeezed = _GROUPING.sub("", match[0])
        if len(squeezed) >= 8 and _is_account(squeezed):  # a shorter one is a postal code, or a range
            yield match[0]


def _is_link(piece: str) -> bool:
    if _MAIL.search(piece) or _SCHEME.search(piece) or _IP.search(piece):
        return True
    for host in _HOST.finditer(piece):
        ending, has_path = host[1].lower(), bool(host[2])
        surely_host = has_path or host[0].lower().startswith("www.")
        if ending not in _FILE_ENDINGS and (surely_host or ending not in _LIKELY_FILE_ENDINGS):
            return True
    return False


def _is_account(squeezed: str) -> bool:
    return bool(_ACCOUNT.fullmatch(squeezed) or _DIGITS.fullmatch(squeezed))


def _unmasked(text: str) -> str:
    """Without the usual ways to hide an address: invisible or wide characters, and "a [at] b . c"."""
    if not text.isascii():
        text = "".join(
            char for char in unicodedata.normalize("NFKC", text) if unicodedata.category(char) != "Cf"
        )
    return _SPELT_AT.sub("@", _SPELT_DOT.sub(".", text))


def _lower(text: str) -> str:
    if text.isascii():
        return text.lower()
    # The Kelvin sign lowers to a plain k, and must not pass for one.
    return "".join(char.lower() if char.lower().upper() == char else char for char in text)
