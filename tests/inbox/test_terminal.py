"""The terminal inbox on a pseudo-terminal, read through a terminal emulator."""

import os
import select
import subprocess
import sys
import time

import pyte
import pytest
from support.postgres import on_postgres

from sayso.gate.answers import answer_question
from sayso.state.audit.chain import entries

termios = pytest.importorskip("termios")
COMMAND = [sys.executable, "-m", "sayso", "inbox"]


class Terminal:
    def __init__(self):
        self.fd, self.device = os.openpty()
        self.screen, self.raw = pyte.Screen(80, 24), b""
        self._stream = pyte.ByteStream(self.screen)
        self.resize(80, 24)
        self.process = None

    def start(self, env=None):
        env = {**(env or os.environ), "TERM": "xterm-256color", "PYTHONUTF8": "1"}
        env.pop("NO_COLOR", None)
        self.process = subprocess.Popen(COMMAND, stdin=self.device, stdout=self.device, env=env)

    def resize(self, columns, lines):
        termios.tcsetwinsize(self.device, (lines, columns))
        self.screen.resize(lines, columns)

    def read(self, seconds):
        deadline = time.monotonic() + seconds
        while select.select([self.fd], [], [], max(deadline - time.monotonic(), 0))[0]:
            data = os.read(self.fd, 65536)
            self.raw += data
            self._stream.feed(data)

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, self.text
            self.read(0.03)

    def expect(self, *texts):
        self.until(lambda: all(text in " ".join(self.text.split()) for text in texts))

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def fill(self, key, prompt, text):
        self.type(key)
        self.expect(prompt)
        self.type(f"{text}\r")
        self.until(lambda: prompt not in self.text)

    def row_of(self, text):
        return next(row for row, line in enumerate(self.screen.display) if text in line)

    def ready(self):
        """Whether the keys for answers are lit."""
        rows = (row for row, line in enumerate(self.screen.display) if "[y]" in line)
        return any(self.screen.buffer[row][self.screen.display[row].index("[y]")].bold for row in rows)

    def answer(self, call, key):
        self.expect(f"{call.id} ·")
        self.read(0.1)
        self.until(self.ready)
        self.type(key)
        self.until(call.done)
        return call.result()


@pytest.fixture
def terminal(agent):
    terminal = Terminal()
    yield terminal
    terminal.process.kill()
    terminal.process.wait()
    os.close(terminal.fd)
    os.close(terminal.device)


def test_one_key_answers_each_question_as_it_comes(agent, terminal):
    before = termios.tcgetattr(terminal.device)
    terminal.start()
    terminal.expect("Nothing is waiting")
    first, second, third = agent.ask("write", {"path": "a.txt"}), agent.ask("remove"), agent.ask("search")
    terminal.expect("3 waiting", "This call may change or delete data.", "a.txt", "No rule allows")
    assert b"\a" in terminal.raw
    terminal.type("\x1b[B")
    assert terminal.answer(second, "n") == "denied"
    terminal.expect(f"{third.id} ·")  # the next one, not the first
    terminal.fill("l", "Time limit", "1h 25m")
    terminal.fill("u", "Number of calls", "5")
    terminal.type("j")
    terminal.expect(f"{first.id} ·", "Until you revoke it")
    assert terminal.answer(first, "Y\r") == "allowed"
    terminal.expect("Similar: Every call of search", "For 1 hour 25 minutes")
    assert terminal.answer(third, "s") == "allowed"
    (grant,) = agent.store.grants.live()
    assert (grant.scope, grant.uses_left, round(grant.expires - grant.created)) == ("similar", 4, 5100)
    terminal.expect(f"sayso revoke {grant.id}", "It ran.", "Nothing is waiting")
    terminal.type("z")
    terminal.expect("Revoked: Every call of search")
    assert agent.store.grants.live() == []
    assert {row.channel for row in entries(agent.store.audit.log())} == {"terminal"}
    terminal.type("q")
    terminal.until(lambda: terminal.process.poll() is not None)
    assert (terminal.process.returncode, termios.tcgetattr(terminal.device)) == (0, before)


def test_keys_typed_ahead_held_pasted_or_part_of_a_word_do_not_answer(agent, terminal):
    terminal.type("y\n")
    call = agent.ask("write")
    terminal.start()
    terminal.expect(call.id)
    for _ in range(30):
        terminal.type("y")
        terminal.read(0.04)
    terminal.expect("came too soon")
    for keys in (["\x1b[200~y\x1b[201~"], ["s", "e", "e"]):
        terminal.until(terminal.ready)
        for key in keys:
            terminal.type(key)
            terminal.read(0.04)
        terminal.until(lambda: not terminal.ready())
    assert terminal.answer(call, "n") == "denied"


def test_a_key_for_a_withdrawn_question_does_not_reach_the_next(agent, terminal):
    first, second = agent.ask("write"), agent.ask("remove")
    terminal.start()
    terminal.until(terminal.ready)
    answer_question(agent.store, first.id, "deny", "someone", "cli")
    terminal.expect("Denied by someone on the command line", first.id)
    terminal.read(0.9)
    terminal.type("y")
    terminal.read(0.5)
    terminal.type("\r")
    assert terminal.answer(second, "n") == "denied"


def test_a_tools_text_cannot_steer_the_terminal_and_all_of_it_can_be_read(agent, terminal):
    text = "start\n" + "x\n" * 13 + "needle\n" + "x\n" * 100 + "end"
    args = {"path": "[red]a\u202eb\x1b]0;title\a\x9b2J\r:smile:", "text": text}
    call = agent.ask("go\x1b[31m", args, server="far\u2066")
    terminal.start()
    terminal.expect(r"go\u001b[31m on far\u2066", r"[red]a\u202eb\u001b]0;title\u0007\u009b2J\r:smile:")
    terminal.type(" ")
    terminal.expect("more characters")
    assert "needle" not in terminal.text
    terminal.type("v")
    terminal.expect("v back")
    terminal.type(" ")
    terminal.expect("needle")
    terminal.type(" " * 20)
    terminal.expect("end")
    assert not any(bad.encode() in terminal.raw for bad in ("\u202e", "\u2066", "\x1b]0;", "\x9b"))

    terminal.resize(30, 6)
    terminal.expect("Enlarge this window")
    terminal.read(0.9)
    terminal.type("y")
    terminal.read(0.5)
    terminal.resize(100, 30)
    assert terminal.answer(call, "n") == "denied"
    terminal.process.terminate()
    terminal.until(lambda: terminal.process.poll() is not None)
    assert termios.tcgetattr(terminal.device)[3] & termios.ECHO


def test_a_wide_grant_takes_a_second_step_and_names_the_calls_that_it_also_runs(agent, terminal):
    harmless, dangerous = (agent.ask("remove", {"command": line}) for line in ("ls", "rm -rf build"))
    terminal.start()
    terminal.until(terminal.ready)
    terminal.type("w")
    terminal.expect("[2] This tool")
    terminal.type("\r")
    terminal.read(0.1)
    terminal.type("2")
    terminal.expect("every command", "Also runs 1 waiting call: rm -rf build", "Enter allow and grant")
    assert agent.store.grants.live() == []
    terminal.type("\r")
    terminal.expect("Every call of remove on files, in every project", "To undo")
    assert harmless.result(20) == dangerous.result(20) == "allowed"


def test_an_edit_is_a_diff_a_command_is_whole_and_the_answers_keep_their_row(agent, terminal):
    code = "".join(f"\tstep({number})\n" for number in range(1, 301))
    (agent.project / "main.go").write_text(code)
    agent.ask_to_write("main.go", code.replace("step(150)", "stop(150)"))
    command = agent.ask_to_run("\n".join([*["echo ok"] * 30, "rm -rf build", "echo done"]))
    terminal.start()
    terminal.expect("Overwrites main.go", "149 step(149) 150 - step(150) 150 + stop(150) 151 step(151)")
    row = terminal.row_of("[n] Deny   [y] Allow once   [s] Allow similar")
    terminal.type("j")
    terminal.expect("Needs approval rm -rf build", "deletes recursively")
    assert terminal.row_of("[n] Deny   [y] Allow once   [s] Allow similar") == row
    terminal.type(" " * 5)
    terminal.expect("> rm -rf build")
    terminal.until(terminal.ready)
    terminal.type("m")
    terminal.expect("Tell the agent")
    terminal.type("Say no: quit")
    terminal.expect("Say no: quit")
    terminal.type("\r")
    terminal.expect("Denied, with the message “Say no: quit”")
    assert command.result(20) == "denied"


def test_a_call_that_stopped_waiting_comes_last_and_is_not_said_to_have_run(agent, owner, terminal):
    owner.run(owner.mock(), "--wait", "0").call("delete")
    live = agent.ask("write")
    terminal.start()
    terminal.expect("stopped waiting: delete on mock")
    assert terminal.answer(live, "n") == "denied"
    terminal.expect("The call has stopped waiting", "not waiting")
    terminal.until(terminal.ready)
    terminal.type("y")
    terminal.expect("It has not run", "Ask the agent to try again")


@on_postgres
def test_a_stopped_database_is_not_an_empty_inbox(user, postgres_server, terminal):
    terminal.start(user.env)
    terminal.expect("Nothing is waiting")
    with postgres_server.stopped():
        terminal.expect("Questions may be waiting")
        assert "Nothing is waiting" not in terminal.text
    terminal.expect("Nothing is waiting")


def test_without_a_terminal_it_names_the_other_ways():
    done = subprocess.run(COMMAND, input="y\n", capture_output=True, text=True)
    assert done.returncode == 2
    assert "--web" in done.stderr and "sayso approve" in done.stderr
