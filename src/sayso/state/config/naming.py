"""The default name of a server: its package, script or host, never its launcher."""

from __future__ import annotations

import re
from collections.abc import Sequence

# For each launcher: the sub-commands to step over, and the options that take a value.
_NODE = "-p --package --registry --cache --prefix -w --workspace -r --require --import --loader --env-file"
_PYTHON = (
    "--from --with --with-requirements -p --python --directory --project --index --index-url --spec "
    "--extra-index-url --env-file --extra --group --package -X -W"
)
_CONTAINER = (
    "-e --env --env-file -v --volume --mount --name -p --publish --network --net -w --workdir -u --user "
    "--entrypoint --platform --pull -l --label -m --memory --cap-drop --cap-add --security-opt --add-host"
)
_LAUNCHERS = {
    "npx pnpx bunx npm pnpm yarn bun node nodejs tsx ts-node deno": ("exec x dlx run", _NODE),
    "uvx uv pipx poetry pdm python py pythonw fastmcp": ("run tool", _PYTHON),
    "docker podman": ("run exec container", _CONTAINER),
    "env sh bash zsh cmd exec nohup": ("/c /d /s /C", "-u -C"),
    "java dotnet go cargo ruby php": ("run", "-cp -classpath --project"),
}
_GENERIC = {"index", "main", "__main__", "cli", "dist", "build", "bin", "src", "lib", "out", ".", "..", ""}
_SUFFIX = re.compile(r"\.(?:exe|cmd|bat|py|[cm]?[jt]s|sh|jar|dll|rb|php|git)$", re.IGNORECASE)


def name_of_url(url: str) -> str:
    from urllib.parse import urlsplit

    return urlsplit(url).hostname or "server"


def name_of_command(argv: Sequence[str]) -> str:
    words = list(argv)
    name = "server"
    while words:
        name = _plain(words.pop(0))
        program = re.sub(r"[\d.]+$", "", name.lower())
        launcher = next((how for names, how in _LAUNCHERS.items() if program in names.split()), None)
        if launcher is None:
            break
        steps, valued = (part.split() for part in launcher)
        while words and (words[0].startswith("-") or words[0] in steps or re.match(r"\w+=(?!=)", words[0])):
            word = words.pop(0)
            if word in valued:
                del words[:1]
            elif word in ("-c", "-lc") and words and program.endswith("sh"):
                words = re.split(r"&&|;", words[0])[-1].split()
    return name or "server"


def _plain(word: str) -> str:
    """`@scope/pkg@1.2`, `pkg[extra]==1.2`, `ghcr.io/a/pkg:tag` and `pkg/dist/index.js` are all `pkg`."""
    parts = [_SUFFIX.sub("", re.split(r"(?<=.)[@:\[=<>~]", part)[0]) for part in re.split(r"[/\\]", word)]
    return next((part for part in reversed(parts) if part not in _GENERIC), parts[-1])
