"""Why a call is not vouched for, in words for the person who is asked."""

from __future__ import annotations

from sayso.base.text import cut
from sayso.gate.vouching.names import words_of

NO_COMMAND = "This command is not in anything that you wrote."
NO_AIM = "Nothing that you wrote names what this call acts on."
TOO_MUCH = "This call is too large to check against what you wrote."
NO_STATE = "sayso could not read what it knew of this conversation."

_RECIPIENTS = ("to", "cc", "bcc")


def doubt(
    argument: str, shown: str | None, source: str | None, *, mentioned: bool, in_prompt: bool = False
) -> str:
    """`shown` is None for a secret. `mentioned` is for an address within the argument's text.

    `in_prompt` is for a word or number that the person did write, perhaps of something else.
    """
    noun = "recipient" if argument in _RECIPIENTS else " ".join(words_of(argument)) or "value"
    what = f"That part of the {noun}" if mentioned else f"The {noun}"
    sentence = f"{cut(what, 60)} is not in anything that you wrote."
    origin = f" It first appeared in the result of {source}." if source else ""
    if in_prompt:
        sentence, origin = f"You wrote that, but sayso cannot tell that you meant the {cut(noun, 60)}.", ""
    return (f'Check "{cut(shown, 100)}". ' if shown else "") + sentence + origin
