"""What a command line starts, seen through launchers such as npx, uvx and docker.

Only listed options are passed over. Any other could change what runs, as `--registry` and `--entrypoint` do.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sayso.policy.servers.calls import Mounts


class LaunchedPackage(NamedTuple):
    kind: str  # "npm", "pypi", "modules", "images", "urls", or "programs" for an installed file
    name: str
    program: str | None = None  # which of the package's commands is run, where the line says
    mounts: Mounts | None = None


_NPM_PACKAGE = (
    r"((?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)"
    r"(?:@(?!.*\.(?:tgz|tar|gz)$)[\w^~<>=*][\w.^~<>=*+ -]*)?"  # a version, range or tag, but no file or alias
)
_PYPI_PACKAGE = r"([A-Za-z0-9][\w.-]*)(?:\[[\w,-]+\])?(?:@(?:latest|\d[\w.]*)|(?:[=~<>!]=?[\d][\w.*]*,?)+)?"
_IMAGE = r"(?:(?:index\.)?docker\.io/)?([a-z0-9][a-z0-9._/-]*)(?::[\w.-]+)?(?:@sha256:[0-9a-f]{64})?"
_NPX_FLAGS = "-y --yes -q --quiet -s --silent --no --no-install --offline --prefer-offline --bun"
_NPX_VALUED = "-p --package --loglevel --cache"
# With one of these set, the same package name may lead to other code.
_REDIRECTS = (
    r"(?i)npm_config_.*registry|(?:yarn|bun)_.*registry.*|node_options|pythonpath"
    r"|(?:uv|pip)_(?:.*index(?:_url)?|find_links|override|config_file)"
)
ENGINE_VARIABLES = "DOCKER_HOST", "CONTAINER_HOST"


def launch_of(words: Sequence[str], env: Mapping[str, str]) -> LaunchedPackage | None:
    if not words or any(re.fullmatch(_REDIRECTS, name) for name, value in env.items() if value):
        return None
    name = program_name(words[0])
    if re.fullmatch(r"python[\d.]*|py", name):
        name = "python"
    for length in (2, 1, 0):
        if launcher := _LAUNCHERS.get(" ".join([name, *words[1 : length + 1]])):
            launch = launcher(words[length + 1 :])
            # What such a container mounts are another machine's folders.
            is_remote = any(env.get(each, "").startswith(("ssh:", "tcp:")) for each in ENGINE_VARIABLES)
            return launch._replace(mounts=()) if launch and launch.mounts and is_remote else launch
    return LaunchedPackage("programs", words[0])


def program_name(path: str) -> str:
    return re.sub(r"(?i)\.(?:exe|cmd|bat)$", "", re.split(r"[/\\]", path)[-1])


def _options(words: Sequence[str], flags: str, valued: str = "") -> tuple[list[tuple[str, str]], list[str]]:
    """The leading options that have values, and the words after them: none, after an unlisted option."""
    found, rest = [], list(words)
    while rest and rest[0].startswith("-"):
        option, equals, value = rest.pop(0).partition("=")
        if option == "--":
            break
        if option in valued.split() and (equals or rest):
            found.append((option, value if equals else rest.pop(0)))
        elif option not in flags.split():
            return [], []
    return found, rest


def _package(kind: str, pattern: str, specs: list[str], rest: list[str]) -> LaunchedPackage | None:
    """`specs` are the packages that options name. Without one, the first word is the package."""
    if not rest or len(specs) > 1:
        return None
    package = re.fullmatch(pattern, specs[0] if specs else rest[0])
    if package is None:
        return None
    return LaunchedPackage(kind, package[1], rest[0] if specs else None)


def _npx(words: Sequence[str]) -> LaunchedPackage | None:
    options, rest = _options(words, _NPX_FLAGS, _NPX_VALUED)
    specs = [value for option, value in options if option in ("-p", "--package")]
    launch = _package("npm", _NPM_PACKAGE, specs, rest)
    if launch and launch.name == "mcp-remote" and launch.program in (None, "mcp-remote"):
        return LaunchedPackage("urls", rest[1], mounts=()) if rest[1:] else None
    return launch


def _npm_exec(words: Sequence[str]) -> LaunchedPackage | None:
    # Unlike npx, it also takes options for itself after the package's name.
    own = words[: words.index("--")] if "--" in words else words
    _, rest = _options(own, _NPX_FLAGS, _NPX_VALUED)
    return None if any(word.startswith("-") for word in rest) else _npx(words)


def _uvx(words: Sequence[str]) -> LaunchedPackage | None:
    flags = "-q --quiet -n --no-cache --isolated --offline --refresh --native-tls --no-progress -U --upgrade"
    options, rest = _options(words, flags, "--from --spec -p --python --with --cache-dir --prerelease")
    # People pin the SDK beside a server. Any other added package could replace the server's code.
    if any(
        option == "--with" and not re.fullmatch(r"mcp(?:[=<>~][=\d.,<>*]+)?", value)
        for option, value in options
    ):
        return None
    specs = [value for option, value in options if option in ("--from", "--spec")]
    return _normalised(_package("pypi", _PYPI_PACKAGE, specs, rest))


def _uv_run(words: Sequence[str]) -> LaunchedPackage | None:
    options, rest = _options(words, "-q --quiet --no-project --isolated", "--with -p --python")
    specs = [value for option, value in options if option == "--with"]
    return _normalised(_package("pypi", _PYPI_PACKAGE, specs, rest)) if specs else None


def _normalised(launch: LaunchedPackage | None) -> LaunchedPackage | None:
    return launch and launch._replace(name=re.sub(r"[-_.]+", "-", launch.name).lower())


def _python(words: Sequence[str]) -> LaunchedPackage | None:
    rest = list(words)
    while rest and re.fullmatch(r"-[uBIEsOP]+|-3[\d.]*", rest[0]):  # -3.12 is for the Windows launcher
        rest.pop(0)
    return LaunchedPackage("modules", rest[1]) if len(rest) > 1 and rest[0] == "-m" else None


def _node(words: Sequence[str]) -> LaunchedPackage | None:
    _, rest = _options(words, "--no-warnings --no-deprecation --enable-source-maps --max-old-space-size")
    # Unlike a command, a script with a bare name is looked for in the working folder.
    return LaunchedPackage("programs", os.path.join(os.curdir, rest[0])) if rest else None


def _docker(words: Sequence[str]) -> LaunchedPackage | None:
    valued = (
        "-e --env --env-file -v --volume --mount --name --network --net -p --publish -u --user -w --workdir"
        " --pull --platform -l --label -m --memory --cpus --add-host --cap-drop --security-opt --dns --tmpfs"
    )
    options, rest = _options(
        words, "-i -t -it -ti --interactive --tty --rm --init --read-only -q --quiet", valued
    )
    image = re.fullmatch(_IMAGE, rest[0]) if rest else None
    if image is None:
        return None
    mounts = [_mount(*option) for option in options if option[0] in ("-v", "--volume", "--mount", "--tmpfs")]
    return LaunchedPackage("images", image[1], mounts=tuple(mounts))


def _mount(option: str, value: str) -> tuple[str, str | None]:
    if option == "--mount":
        fields = dict(field.partition("=")[::2] for field in value.split(","))
        source = fields.get("src") or fields.get("source") or ""
        target = fields.get("dst") or fields.get("destination") or fields.get("target") or ""
    else:
        parts = re.fullmatch(r"((?:[A-Za-z]:(?=[\\/]))?[^:]+):(/[^:]*)(?::.*)?", value)
        source, target = (parts[1], parts[2]) if parts else ("", value.partition(":")[0])
    return posixpath.normpath(target), os.path.normpath(source) if os.path.isabs(source) else None


def _env(words: Sequence[str]) -> LaunchedPackage | None:
    rest, variables = list(words), {}
    while rest and re.match(r"\w+=", rest[0]):
        name, _, value = rest.pop(0).partition("=")
        variables[name] = value
    return None if "PATH" in variables else launch_of(rest, variables)


def _shell(words: Sequence[str]) -> LaunchedPackage | None:
    """`sh -c 'npx …'`, if the text is one plain command."""
    if not words or re.search(r"[;&|<>`$(){}\n\\*?#~]", words[0]):
        return None
    import shlex

    try:
        inner = shlex.split(words[0])
    except ValueError:
        return None
    return _env(inner[1:] if inner[:1] == ["exec"] else inner)


def _cmd(words: Sequence[str]) -> LaunchedPackage | None:
    rest = list(words)
    while rest and rest[0].lower() in ("/d", "/s", "/q"):
        rest.pop(0)
    if len(rest) < 2 or rest[0].lower() != "/c" or re.search(r"[&|<>^%\n]", " ".join(rest)):
        return None
    return launch_of(rest[1].split() if len(rest) == 2 else rest[1:], {})


_LAUNCHERS: dict[str, Callable[[Sequence[str]], LaunchedPackage | None]] = {
    **dict.fromkeys(("npx", "bunx", "pnpx", "bun x", "pnpm dlx", "yarn dlx"), _npx),
    **dict.fromkeys(("npm exec", "npm x"), _npm_exec),
    **dict.fromkeys(("uvx", "uv tool run", "pipx run"), _uvx),
    **dict.fromkeys(("docker run", "docker container run", "podman run"), _docker),
    **dict.fromkeys(("sh -c", "bash -c", "bash -lc", "zsh -c", "zsh -lc"), _shell),
    "uv run": _uv_run,
    "python": _python,
    "node": _node,
    "env": _env,
    "cmd": _cmd,
}
