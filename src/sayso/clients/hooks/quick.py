"""The start of `sayso hook`: pass the payload to the resident process, or else answer it here.

Importing sayso takes many times as long as starting Python. So on its usual path this module imports only
what the interpreter has loaded anyway, and `_socket`. Even `typing` or `json` would double the time.
"""

import marshal
import os
import sys
import time

from sayso.clients.hooks import CLIENTS

# What a client tells its hooks. These travel with each payload.
CLIENT_VARIABLES = (
    "CLAUDE_PROJECT_DIR",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_ENTRYPOINT",
    "CI",
    "GITHUB_ACTIONS",
)
# How the variables begin that sayso itself reads. A resident serves only hooks that agree with it on them.
_OWN_VARIABLES = (
    "HOME",
    "TMP",
    "TEMP",
    "SAYSO_",
    "XDG_",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "PG",  # PostgreSQL's host, user and password
    "SSL_CERT_",
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
)
_GREETING_SECONDS = 2.0  # a resident that takes longer is stuck
_BLOCKS = 2  # the exit status that stops a call in every client


def run_if_plain(arguments: list[str]) -> None:
    """Returns only if the arguments need the full parser, for its help or its errors."""
    given = dict(zip(arguments[1::2], arguments[2::2], strict=False))
    timeout = given.pop("--timeout", None)
    home = given.pop("--home", None) or os.environ.get("SAYSO_HOME") or "~/.sayso"
    if len(arguments) % 2 == 0 or arguments[0] not in CLIENTS or given:
        return
    if timeout is None or (timeout.isdecimal() and int(timeout)):
        run(arguments[0], os.path.abspath(os.path.expanduser(home)), int(timeout) if timeout else None)


def run(client: str, home: str, timeout: int | None) -> None:
    """Answer the payload on stdin, and end the process."""
    payload = b""
    try:
        started, payload = time.time(), sys.stdin.buffer.read()
        env = {name: os.environ[name] for name in CLIENT_VARIABLES if name in os.environ}
        fields = (client, home, payload, timeout, env, _parent_id(), started, _cwd())  # an Invocation
        name = resident_name()
        if name and (output := _ask_resident(home, name, marshal.dumps((fields, dict(os.environ))))):
            _finish(output)
        from sayso.clients.hooks import alone

        alone.answer(fields, name, _finish)
    except BaseException as error:  # most clients would run the call after a crash
        sys.stderr.write(
            f"sayso failed ({error!r}), so the call has not run. Tell the user to run `sayso doctor`.\n"
        )
        sys.stderr.flush()
        # Blocking any other event would refuse a prompt, or keep the agent from stopping.
        is_other_event = b'"hook_event_name"' in payload and b'"tool_name"' not in payload
        os._exit(1 if is_other_event else _BLOCKS)


def _finish(output: bytes) -> None:
    """Give the client its answer, and leave without the interpreter's slow clean-up."""
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()
    os._exit(0)


def resident_name() -> str | None:
    """Names the resident for this installation, machine and environment. None if there is to be none.

    An upgrade replaces this file, and so changes the name.
    """
    if sys.platform == "win32" or os.environ.get("SAYSO_HOOK_RESIDENT") == "0":
        return None
    code = os.stat(__file__)
    variables = sorted((name, os.environ[name]) for name in os.environ if name.startswith(_OWN_VARIABLES))
    facts = ascii((__file__, sys.prefix, code.st_ino, code.st_ctime_ns, os.uname().nodename, variables))
    return (
        f"{int.from_bytes(facts.encode()) % (2**64 - 59):016x}"  # the remainder by a prime: hashlib is slow
    )


def frame(body: bytes) -> bytes:
    return len(body).to_bytes(4) + body


def _cwd() -> str:
    try:
        return os.getcwd()
    except OSError:  # the agent has deleted it
        return ""


def _parent_id() -> int:
    if sys.platform != "win32":
        return os.getppid()  # with no import, since each costs a few hundredths of the whole call
    from sayso.base.parent import parent_id

    return parent_id()


def _ask_resident(home: str, name: str, request: bytes) -> bytes | None:
    """None if no resident gives an answer.

    A resident sends two frames: at once, when to stop waiting and what to say then; and later the answer.
    """
    import _socket

    def receive(size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := connection.recv(size - len(data))):
                raise ConnectionResetError
            data += more
        return data

    too_late: bytes | None = None
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        os.chdir(os.path.join(home, "hooks"))  # a socket's path may have only about 100 bytes
        folder = os.stat(".")
        if folder.st_uid != os.getuid() or folder.st_mode & 0o077:
            return None  # someone else could be listening
        connection.settimeout(_GREETING_SECONDS)
        connection.connect(f"{name}.sock")
        connection.sendall(frame(request))
        deadline, too_late = marshal.loads(receive(int.from_bytes(receive(4))))
        connection.settimeout(max(deadline - time.time(), 0.01))
        return receive(int.from_bytes(receive(4)))
    except TimeoutError:
        return too_late
    except OSError:
        return None
    finally:
        connection.close()
