import pytest

from sayso import ToolCall
from sayso.gate.conversations import Conversation
from sayso.policy.hints import EffectiveHints

KINDS = {
    "lookup": EffectiveHints("read", False),
    "browse": EffectiveHints("read", True),
    "add": EffectiveHints("write", False),
    "send": EffectiveHints("write", True),
    "destroy": EffectiveHints("destructive", True),
}


class Chat:
    """A conversation whose calls are written as a kind of tool, its name and its arguments."""

    def __init__(self, prompt=None, conversation=None):
        self.conversation = conversation or Conversation()
        if prompt:
            self.conversation.user_said(prompt)

    def got(self, result, kind="lookup", tool="find", failed=False, **args):
        self.conversation.note_result(ToolCall("office", tool, args), result, KINDS[kind], failed)
        return self

    def approved(self, kind, tool, **args):
        self.conversation.evidence.note_approval(ToolCall("office", tool, args), KINDS[kind])
        return self

    def judge(self, kind, tool, schema=None, **args):
        return self.conversation.evidence.vouch(ToolCall("office", tool, args), KINDS[kind], schema)

    def runs(self, kind, tool, schema=None, **args):
        return self.judge(kind, tool, schema, **args).vouched


@pytest.fixture(scope="session")
def chat():
    return Chat
