"""Which known server an entry starts or connects to. The name that the user gave it plays no part."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence

from sayso.policy.servers import files
from sayso.policy.servers.launchers import launch_of, program_name
from sayso.policy.servers.server import KnownServer


def known_server(server: str) -> KnownServer | None:
    """By the name of its data file, as if it ran on this machine."""
    return KnownServer(server) if server in files.server_ids() else None


def recognize(
    command: str | None = None,
    args: Sequence[str] = (),
    url: str | None = None,
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
) -> KnownServer | None:
    """`env` holds the variables that the entry sets, and `cwd` is where the command starts."""
    if url or not command:
        server = _by_url(url or "")
        return KnownServer(server, mounts=()) if server else None
    launch = launch_of([command, *args], env or {})
    if launch is None:
        return None
    folder = os.fspath(cwd or os.curdir)
    if launch.kind == "urls":
        server = _by_url(launch.name)
    elif launch.kind == "programs":
        server = _by_installed_file(launch.name, folder, (env or {}).get("PATH"))
    else:
        server = files.find(launch.kind, launch.name)
    if server is None or launch.program not in (None, *files.head(server).programs):
        return None
    if launch.kind == "modules" and _is_shadowed(launch.name, folder):
        return None
    return KnownServer(server, launch.mounts)


def _by_url(url: str) -> str | None:
    """A listed URL, or one below it."""
    parts = re.fullmatch(r"(?i:https://([a-z0-9.-]+))(?::443)?((?:/[\w-]+)*)/?(?:\?.*)?", url, re.ASCII)
    if parts is None:
        return None
    host, path = parts[1].lower(), parts[2]
    while (server := files.find("urls", f"https://{host}{path}")) is None and path:
        path = path.rpartition("/")[0]
    return server


def _is_shadowed(module: str, folder: str) -> bool:
    """`python -m` looks in the working folder before it looks at installed packages."""
    path = os.path.join(folder, module.partition(".")[0])
    return os.path.exists(path) or os.path.exists(f"{path}.py")


def _by_installed_file(program: str, folder: str, search_path: str | None) -> str | None:
    """Anyone can name a file `mcp-server-git`, so it counts only if that package installed it."""
    server = files.find("programs", program_name(program))
    try:
        if os.path.dirname(program):
            path = os.path.realpath(os.path.join(folder, program))
        elif server and (found := _which(program, search_path)):
            path = os.path.realpath(found)
        else:
            return None
        package = re.fullmatch(r"(.*/node_modules/(?:@[^/]+/)?[^/]+)/.+", path.replace(os.sep, "/"))
        if package and not package[1].endswith("/.bin"):
            return _npm_package_in(package[1])
        return server if server and _installed_beside(path, server) else None
    except (OSError, ValueError):
        return None


def _which(program: str, search_path: str | None) -> str | None:
    import shutil

    return shutil.which(program, path=search_path)


def _npm_package_in(folder: str) -> str | None:
    # The folder's name is not enough: npm can install any package under an alias.
    with open(os.path.join(folder, "package.json"), "rb") as file:
        manifest = json.load(file)
    name = manifest.get("name") if isinstance(manifest, dict) else None
    return files.find("npm", name) if isinstance(name, str) else None


def _installed_beside(path: str, server: str) -> bool:
    """Whether the server's package is in the installation that this script or shim belongs to."""
    import glob

    head, scripts = files.head(server), os.path.dirname(path)
    if not os.path.isfile(path):
        return False
    for package in head.pypi:
        record = f"{package.replace('-', '_')}-[0-9]*.dist-info"
        for libraries in ("lib/python*/site-packages", "Lib/site-packages", "site-packages"):
            if glob.glob(os.path.join(glob.escape(os.path.dirname(scripts)), libraries, record)):
                return True
    # Where npm and pnpm write shims and not links, the packages are beside the shims or one level up.
    roots = [os.path.join(scripts, "node_modules")]
    if os.path.basename(scripts) == ".bin":
        roots.append(os.path.dirname(scripts))
    folders = [os.path.join(root, package) for root in roots for package in head.npm]
    return any(os.path.isdir(folder) and _npm_package_in(folder) == server for folder in folders)
