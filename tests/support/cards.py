"""What the inbox would draw for a call of the `agent` fixture."""

from sayso.inbox.card import card_of


def card_for(agent, call, **options):
    return card_of(agent.store.questions.get(call.id).details, **options)


def lines(diff):
    return [row.sign + "".join("".join(part.pieces) for part in row.text) for row in diff.rows]
