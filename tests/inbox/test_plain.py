"""Questions where there is only plain text: `sayso pending`, `sayso approve` and a client's form."""

from support.cards import card_for
from support.gateway import tool
from support.wire import FORMS, accept

COMMAND = "\n".join(
    [*(f"echo step number {number}" for number in range(7)), "rm -rf build", *["echo the end"] * 3]
)
OLD = "".join(f"line {number}\n" for number in range(300))


def test_pending_marks_a_call_that_stopped_waiting_and_lists_it_last(agent, owner, join):
    join(owner.mock(), wait=0).call("delete")
    live = agent.ask("remove")
    first, second, _ = owner.cli("pending").stdout.split("\n\n")
    assert first.startswith(live.id) and "stopped waiting" not in first
    assert "stopped waiting" in second.split("\n")[1]


def test_pending_shows_a_command_whole_and_an_edit_as_a_diff(agent, owner):
    owner.write(agent.project / "a.txt", OLD)
    agent.ask_to_run(COMMAND)
    agent.ask_to_write("a.txt", OLD.replace("line 150", "\x1b[2J"))
    shown = [line.strip() for line in owner.cli("pending").stdout.split("\n")]
    assert {f"| {line}" for line in COMMAND.split("\n")} <= {*shown}
    assert shown[shown.index("|   line 149") :][1:3] == ["| - line 150", "| + \\u001b[2J"]


def test_pending_and_approve_name_the_other_calls_that_a_grant_runs(agent, owner):
    first, second = agent.ask_to_write("a.txt", "a"), agent.ask_to_write("b.txt", "b")
    assert "Also runs 1 waiting call: Creates b.txt" in " ".join(owner.cli("pending").stdout.split())
    said = owner.cli("approve", first.id, "--as", "similar").stdout
    assert "Also runs 1 waiting call:\n  Creates b.txt" in said and second.result(20) == "allowed"


def test_a_grant_with_few_uses_names_only_the_calls_that_get_them(agent, owner):
    calls = [agent.ask("remove", {"command": line}) for line in ("ls", COMMAND, "make")]
    said = owner.cli("approve", calls[0].id, "--as", "always_tool", "--uses", "2").stdout
    assert "Also runs 1 waiting call" in said and "rm -rf build" in said and "make" not in said
    assert calls[1].result(20) == "allowed" and agent.waiting() == {calls[2].id}


def test_a_form_shows_what_matters_in_its_first_three_lines_and_nothing_from_the_disk(agent, owner, join):
    client = join(owner.mock(tools=[tool("run"), tool("edit"), tool("write_file")]), capabilities=FORMS)

    def message(name, args):
        form, reply = client.asked(client.start_call(name, args))
        client.result(reply(accept("deny")))
        return form["params"]["message"].split("\n")

    shown = message("run", {"command": COMMAND})
    assert "rm -rf build" in shown[2] and shown[3:] == [f"| {line}" for line in COMMAND.split("\n")]
    shown = message("edit", {"path": "a.txt", "old": OLD, "new": OLD.replace("line 150", "line 15O")})
    assert "150" in shown[2] and "15O" in shown[2] and {"| - line 150", "| + line 15O"} <= {*shown}
    file = owner.write(agent.project / "a.txt", "private\n")
    assert "private" not in str(message("write_file", {"path": str(file), "content": OLD}))


def test_a_command_too_long_to_read_is_folded_and_says_so(agent):
    card = card_for(agent, agent.ask_to_run("echo x\n" * 20_000))
    assert card.command == [] and card.fields.rows[0].missing > 100_000 and card.has_more
