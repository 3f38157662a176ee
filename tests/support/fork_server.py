"""An interpreter that has imported sayso, and forks to run each command. See support/forks.py."""

import atexit
import gc
import importlib
import os
import pickle
import pkgutil
import runpy
import socket
import sys
import threading
import traceback
from contextlib import suppress

LARGE = "aiohttp cryptography httpx2 jsonschema jwt mcp psycopg pydantic truststore uvicorn"
SMALL = "uvloop encodings.idna anyio._backends._asyncio"


def preload(with_large):
    """A fork costs in proportion to the memory in use, so the large libraries have a server of their own."""
    import sayso

    left_out = [] if with_large else LARGE.split()
    sys.modules.update(dict.fromkeys(left_out))  # importing one of these now fails
    names = [module.name for module in pkgutil.walk_packages(sayso.__path__, "sayso.", lambda _: None)]
    for name in [*names, *SMALL.split(), *LARGE.split()]:
        if not name.endswith("__main__"):
            with suppress(Exception):  # the command that needs it imports it itself
                importlib.import_module(name)
    for name in left_out:
        del sys.modules[name]
    assert threading.active_count() == 1, "an import started a thread, which a fork would lose"
    gc.freeze()


def serve(control):
    """Returns only in a new process, with the arguments of its command."""
    while True:
        request, streams, _, _ = socket.recv_fds(control, 1 << 20, 3)
        if not request:
            os._exit(0)
        # Fork twice. When the middle process ends, the tests adopt the last one as their own child.
        if not (middle := os.fork()):
            if os.fork():
                os._exit(0)
            return become(control, streams, *pickle.loads(request))
        for stream in streams:
            os.close(stream)
        os.waitpid(middle, 0)
        control.send(b"0")


def become(control, streams, args, cwd, env, new_session):
    with control:
        try:
            if new_session:
                os.setsid()
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
                os.close(stream)
        finally:
            control.send(b"%d" % os.getpid())
    os.chdir(cwd)
    os.environ.clear()
    os.environb.update(env)
    sys.path.insert(0, os.getcwd())
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        old, by_line = getattr(sys, name), name == "stderr" or os.isatty(number)
        new = os.fdopen(number, old.mode, 1 if by_line else -1, old.encoding, old.errors, "\n", closefd=False)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
    return args


def run(args):
    """As `python -m sayso` does, but for taking the imported modules apart at the end."""
    sys.argv, status = ["-m", *args], 0
    try:
        runpy.run_module("sayso", run_name="__main__", alter_sys=True)
    except SystemExit as exit:
        status = exit.code or 0
        if not isinstance(status, int):
            print(status, file=sys.stderr)
            status = 1
    except BaseException:
        traceback.print_exc()
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    gc.collect()  # which reports tasks and coroutines that were dropped
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    del sys.path[0]
    preload(sys.argv[2] == "True")
    run(serve(socket.socket(fileno=int(sys.argv[1]))))
