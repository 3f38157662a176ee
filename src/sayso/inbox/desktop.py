"""A desktop notification, where the system has them. The text is only ever data to a fixed program."""

from __future__ import annotations

import os
import sys
import threading
import time
from contextlib import suppress

from sayso.base.text import cut
from sayso.gate.summary import effect_text
from sayso.state.questions import QuestionDetails

_GAP_SECONDS = 5.0
_PATIENCE_SECONDS = 10.0
_APPLESCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
_POWERSHELL = (
    "$m = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications,"
    " ContentType = WindowsRuntime];"
    "$x = $m::GetTemplateContent('ToastText02'); $t = $x.GetElementsByTagName('text');"
    "$null = $t.Item(0).AppendChild($x.CreateTextNode($env:SAYSO_TITLE));"
    "$null = $t.Item(1).AppendChild($x.CreateTextNode($env:SAYSO_BODY));"
    # Windows shows toasts only from a registered program, so this is PowerShell's own id.
    r"$m::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe')"
    ".Show([Windows.UI.Notifications.ToastNotification]::new($x))"
)

_lock = threading.Lock()
_quiet_until = float("-inf")


def announce(details: QuestionDetails) -> None:
    """A question waits, and no form shows it."""
    place = f"{details.tool} on {details.server}" if details.server else details.tool
    notify(f"sayso: {place}", f"This call {effect_text(details)}. Answer in sayso inbox.")


def notify(title: str, body: str) -> None:
    """Never blocks or raises. One that comes soon after another is dropped.

    Other users can see the text in the process list, so leave a call's arguments out of it.
    """
    global _quiet_until  # noqa: PLW0603
    with _lock:
        if time.monotonic() < _quiet_until:
            return
        _quiet_until = time.monotonic() + _GAP_SECONDS
    with suppress(RuntimeError):  # no more threads can be started
        threading.Thread(target=_show, args=(title, body), name="sayso-notify", daemon=True).start()


def _show(title: str, body: str) -> None:
    import subprocess

    with suppress(OSError, ValueError, subprocess.SubprocessError):
        lines = "\n".join(cut(line, 120) for line in body.split("\n")[:4])
        argv, env = _command(sys.platform, cut(title, 80), lines)
        # A gateway's stdin and stdout carry the protocol.
        subprocess.run(
            argv,
            env={**env, **{name: value for name, value in os.environ.items() if name[:6] != "SAYSO_"}},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_PATIENCE_SECONDS,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _command(platform: str, title: str, body: str) -> tuple[list[str], dict[str, str]]:
    """The program, and the variables that it needs."""
    if platform == "darwin":
        return ["/usr/bin/osascript", "-e", _APPLESCRIPT, "--", title, body], {}
    if platform == "win32":
        # By its full path, because Windows would look in the working folder first.
        root = os.environ.get("SYSTEMROOT", r"C:\Windows")
        shell = rf"{root}\System32\WindowsPowerShell\v1.0\powershell.exe"
        texts = {"SAYSO_TITLE": title, "SAYSO_BODY": body}
        return [shell, "-NoProfile", "-NonInteractive", "-Command", _POWERSHELL], texts
    # notify-send expands backslash escapes in the body, and the desktop then reads it as markup.
    for special, plain in (("\\", "\\\\"), ("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")):
        body = body.replace(special, plain)
    # Some clients start a server with little more than HOME, which hides the session's bus.
    runtime = {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}"}
    return ["notify-send", "--app-name=sayso", "--icon=dialog-question", "--", title, body], runtime
