"""Notifications: through the real program to a bus of the test's own, and to a stand-in for that program."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import peers
from support.wire import until

from sayso.inbox.desktop import _command

linux = pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is for notify-send")
TEXT = '--help "$(touch x)" & do shell script <b>\\074'
# The stand-in ends only once its caller has gone on, so a notify that blocked would hang.
STAND_IN = """#!{python}
import json, os, sys, time
print("noise")
while not os.path.exists("returned"):
    time.sleep(0.01)
with open("shown", "a") as file:
    print(json.dumps(sys.argv[1:]), file=file)
"""
BUS = """<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""
CALLER = """
import sys, threading
from sayso.inbox.desktop import notify
for _ in range(3):
    notify(sys.argv[1], sys.argv[1] + "\\n\\x00\\u202e\\ud800")
open("returned", "w").close()
for thread in threading.enumerate()[1:]:
    thread.join()
"""


def run_caller(folder):
    command = [sys.executable, "-c", CALLER, TEXT]
    done = subprocess.run(command, cwd=folder, env={"PATH": str(folder)}, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@linux
def test_a_burst_gives_one_notification_whose_text_is_only_text(tmp_path):
    (tmp_path / "notify-send").write_text(STAND_IN.format(python=sys.executable))
    (tmp_path / "notify-send").chmod(0o755)
    run_caller(tmp_path)
    (shown,) = map(json.loads, (tmp_path / "shown").read_text().splitlines())
    body = r'--help "$(touch x)" &amp; do shell script &lt;b&gt;\\074' + "\n" + r"\\u0000\\u202e\\ud800"
    assert shown[-3:] == ["--", TEXT, body]


@linux
def test_a_gateway_announces_a_question_without_its_arguments(user):
    user.write(user.root / "bin/notify-send", STAND_IN.format(python=sys.executable)).chmod(0o755)
    user.env["PATH"] = f"{user.root / 'bin'}{os.pathsep}{user.env['PATH']}"
    (user.project / "returned").touch()
    user.run(user.mock()).start_call("delete", {"path": "private"})
    shown = user.project / "shown"
    text = until(lambda: shown.exists() and shown.read_text())
    assert "delete on mock" in text and "private" not in text


@pytest.fixture
def session_bus(tmp_path):
    """The address of a new D-Bus, and a connection that stands for the desktop on it."""
    if not (shutil.which("dbus-daemon") and shutil.which("notify-send", path=os.defpath)):
        peers.missing("dbus-daemon and notify-send are not both installed")
    from jeepney.bus_messages import message_bus
    from jeepney.io.blocking import open_dbus_connection

    config = tmp_path / "bus.conf"
    config.write_text(BUS)
    with subprocess.Popen(
        ["dbus-daemon", f"--config-file={config}", "--print-address"], stdout=subprocess.PIPE, text=True
    ) as daemon:
        try:
            address = daemon.stdout.readline().strip()
            with open_dbus_connection(address) as desktop:
                desktop.send_and_get_reply(message_bus.RequestName("org.freedesktop.Notifications"))
                yield address, desktop
        finally:
            daemon.terminate()


@linux
@pytest.mark.slow
def test_a_waiting_question_reaches_the_desktop(user, session_bus):
    from jeepney import HeaderFields, MessageType, new_method_return

    address, desktop = session_bus
    user.env |= {"PATH": os.defpath, "DBUS_SESSION_BUS_ADDRESS": address}
    user.run(user.mock()).start_call("delete", {"path": "private"})
    replies = {
        "GetServerInformation": ("ssss", ("test", "test", "1", "1.2")),
        "GetCapabilities": ("as", (["body"],)),
        "Notify": ("u", (1,)),
    }
    member = None
    while member != "Notify":
        message = desktop.receive(timeout=30)
        if message.header.message_type == MessageType.method_call:
            member = message.header.fields[HeaderFields.member]
            desktop.send(new_method_return(message, *replies[member]))
    program, _, _, title, body = message.body[:5]
    assert (program, title) == ("sayso", "sayso: delete on mock")
    assert "sayso inbox" in body and "private" not in body


@linux
def test_it_is_silent_where_there_are_no_notifications(tmp_path):
    run_caller(tmp_path)


def test_on_macos_and_windows_the_text_is_no_part_of_the_script():
    argv, _ = _command("darwin", TEXT, TEXT)
    assert argv == [*_command("darwin", "", "")[0][:-3], "--", TEXT, TEXT]
    argv, env = _command("win32", TEXT, TEXT)
    assert (argv, [*env.values()]) == (_command("win32", "", "")[0], [TEXT, TEXT])
