"""What the name of an argument, a field or a tool says about it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

Role = Literal[
    "address",
    "id",
    "name",
    "file",
    "amount",
    "measure",
    "query",
    "title",
    "prose",
    "place",
    "option",
    "other",
]


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# By the last word of a name, in the singular: `message` is prose, and `message_id` is an id.
_ROLES: dict[Role, frozenset[str]] = {
    "address": _set(
        "url uri link href endpoint webhook host hostname domain ip email mail phone iban cc bcc "
        "address street"
    ),
    "id": _set("id uid uuid guid number no num nr key sha ts"),
    "name": _set("name"),
    "file": _set("file filename filepath path attachment folder directory dir"),
    "amount": _set("amount price total sum cost fee quantity qty cent percent percentage discount"),
    "measure": _set(
        "count limit size length width height duration second minute hour day week ms timeout priority "
        "position offset line rating score"
    ),
    "query": _set("query q search keyword term question prompt"),
    "title": _set("title"),
    "prose": _set(
        "body subject content text message msg description summary comment note memo reason caption "
        "detail markdown html observation thought snippet bio"
    ),
    "place": _set("location venue place"),
    "option": _set("type kind format encoding timezone tz language lang locale sort order unit color emoji"),
}
_ROLE_OF_WORD = {word: role for role, words in _ROLES.items() for word in words}
# These name where money or a call goes, whatever follows: `account_id`, `phone_number`.
_ALWAYS_ADDRESS = _set("account iban wallet phone card routing")
_LEADS_TO_SOMEONE = _set("number num no nr to recipient receiver payee beneficiary")
_MAKING_VERBS = _set("create new make upload insert post send draft")
_WRITING_VERBS = _set("add write append save log reply")
_DELETING_VERBS = _set("delete remove drop purge erase trash destroy clear forget cancel revoke archive")
_READING_VERBS = _set("read cat open view download content")
_CHANGING_VERBS = _set(
    "add update edit set change close reopen move copy merge assign share refund pay stop start restart "
    "reset approve reject mark get list"
)
# A post and a draft are things too.
_VERBS = (_MAKING_VERBS - _set("post draft")) | _DELETING_VERBS | _READING_VERBS | _CHANGING_VERBS
# These say nothing without the name above them: `account.id`, `amount.value`.
_VAGUE = _set("id number name value line")
_SHORT_FOR = {"pull": "pr", "merge": "mr", "document": "doc"}
_PEOPLE = _set("to user member recipient collaborator assignee reviewer attendee participant owner acl")
_ABOUT_A_PERSON = _set("role access level permission login username handle notify optional")
_REASONS = _set("reason message comment note")
_WORDS = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_DIGIT_IN_NAME = re.compile(r"\d[^\W_]{3}").search  # more than the end of `line1` or `sha256`

# So common that finding one in a prompt shows nothing.
COMMON_WORDS = _set(
    "a about all also an and any are as at be but by can do for from have how i if in is it me my no not "
    "now of on or our please so that the their them then these they this to up us was we what when which "
    "will with yes you your"
)


@lru_cache(maxsize=1024)
def _words_of(name: str) -> tuple[str, ...]:
    return tuple(_singular(word.lower()) for word in _WORDS.findall(name))


def words_of(name: str) -> tuple[str, ...]:
    """`fileIds` and `file_ids` both give ("file", "id")."""
    return _words_of(name[-100:])


def role_of(name: str) -> Role:
    return _role_of(name[-100:])


@lru_cache(maxsize=1024)
def _role_of(name: str) -> Role:
    words = words_of(name)
    if not words:
        return "other"
    role = _ROLE_OF_WORD.get(words[-1], "other")
    if role == "other" and words[0] in ("amount", "price"):  # `amount_usd`
        return "amount"
    if role in ("id", "name", "other") and not _ALWAYS_ADDRESS.isdisjoint(words):
        return "address"
    return role


def within(outer: str, name: str) -> str:
    """The name of a nested argument. `{"account": {"id": 7}}` means what `{"account_id": 7}` does."""
    words = words_of(name)
    if len(words) != 1 or words[0] not in _VAGUE or not outer:
        return name
    if words[0] == "line":
        return outer if role_of(outer) == "address" else name
    return outer if words[0] == "value" else f"{outer}_{name}"


def may_name_a_person(outer: str, key: str) -> bool:
    """Whether a key that no schema explains may be someone, as in `{"users": {"kim": true}}`."""
    words = words_of(key)
    is_field = role_of(key) != "other" or not _ABOUT_A_PERSON.isdisjoint(words)
    return _DIGIT_IN_NAME(key) is not None or not (is_field or _PEOPLE.isdisjoint(words_of(outer)[-1:]))


def labels_for(argument: str, tool: str) -> set[str]:
    """The words that make a number an id: "ticket" for `ticket_id`, and for the `id` of `close_ticket`.

    Never the tool's verb, since "close 2 tickets" names no ticket.
    """
    unspecific = COMMON_WORDS | _ROLES["id"]
    if own := set(words_of(argument)) - unspecific:
        return own | {_SHORT_FOR[word] for word in own & _SHORT_FOR.keys()}
    words = words_of(tool)
    after_verb = words[1:] if _VERBS.isdisjoint(words) else [word for word in words if word not in _VERBS]
    return set([word for word in after_verb if word not in unspecific][-1:])


def may_be_dialled(name: str, value: str) -> bool:
    """Whether what is called an id may be a phone or account number, as in `to_number` and `payee_id`."""
    named_so = not _LEADS_TO_SOMEONE.isdisjoint(words_of(name))
    return value.startswith("+") or (named_so and sum(map(str.isdigit, value[:40])) >= 7)


def makes_something(tool: str) -> bool:
    return not _MAKING_VERBS.isdisjoint(words_of(tool))


def gives_new_text(tool: str) -> bool:
    """`add_note(note=...)` takes the note's words, where `share_note(note=...)` takes its id."""
    return makes_something(tool) or not _WRITING_VERBS.isdisjoint(words_of(tool))


def reads_a_file(tool: str, arguments: Iterable[str]) -> bool:
    words = words_of(tool)
    if _READING_VERBS.isdisjoint(words):
        return False
    return "file" in words or any(role_of(name) == "file" for name in arguments)


def deletes_something(tool: str) -> bool:
    return not _DELETING_VERBS.isdisjoint(words_of(tool))


def explains_why(name: str) -> bool:
    return not _REASONS.isdisjoint(words_of(name)[-1:])


def nouns_of(*names: str) -> set[str]:
    """The words that can say what kind of thing is meant."""
    return (
        {word for name in names for word in words_of(name)}
        - COMMON_WORDS
        - _MAKING_VERBS
        - _ROLES["id"]
        - _ROLES["name"]
    )


def _singular(word: str) -> str:
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith("sses"):
        return word[:-2]
    return word[:-1] if len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us")) else word
