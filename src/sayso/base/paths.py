"""One canonical form for a path on each system.

`LINUX`, `MACOS` and `WINDOWS` work on text, so each can be used on any machine. `HERE` is this machine's.
Only `resolve` and `contains` look at the disk.
"""

from __future__ import annotations

import ntpath
import os
import posixpath
import re
import sys
from collections.abc import Iterator, Mapping

Environment = Mapping[str, str]

# ${env:NAME} and $env:NAME are PowerShell's, and %NAME% is cmd.exe's.
_VARIABLE = r"(?i)\$\{(?:env:)?([\w()]+)\}|\$(?:env:)?(\w+)|%([\w()]+)%"


class PathRules:
    """How Linux reads paths. The other systems say where they differ."""

    separator = "/"
    ignores_case = False  # on a disk as the system formats it

    def canonical(self, text: str, folder: str | None = None, env: Environment = os.environ) -> str | None:
        """The absolute path that the system takes `text` for, with `~` as the home. Links are not followed.

        A relative path starts from `folder`. None means that there is no telling.
        """
        if text.startswith("~"):
            text = self._with_home(text, env)
        return None if "\0" in text else self._absolute(text, folder)

    def readings(self, text: str, folder: str | None = None, env: Environment = os.environ) -> list[str]:
        """Every canonical path that some program might take `text` for. `canonical`'s answer is the first.

        A shell fills in variables, and some servers take file URLs. So a deny needs only one reading to
        match, while an allow needs `canonical` to have an answer, and every reading to match.
        """
        spellings = [text]
        if "$" in text or "%" in text:
            spellings.append(self._with_variables(text, folder, env))
        spellings += [
            path for each in spellings if each[:5].lower() == "file:" for path in self._of_url(each)
        ]
        found = [self.canonical(each, folder, env) for each in spellings]
        found += [path for each in spellings for path in self._other_readings(each, folder, env)]
        return [path for path in dict.fromkeys(found) if path]

    def folded(self, path: str) -> str:
        """The same for all the spellings that a disk that ignores case takes for one name."""
        if path.isascii():
            return path.lower()
        import unicodedata

        return unicodedata.normalize("NFC", unicodedata.normalize("NFD", path).upper().casefold())

    def inside(self, path: str, folder: str) -> bool:
        """Whether `path` is `folder` or lies below it, letter for letter. Both are canonical."""
        return path.startswith(folder) and (
            len(path) == len(folder) or self.separator in (path[len(folder)], folder[-1])
        )

    def contains(self, folder: str, path: str) -> bool | None:
        """Like `inside`, for resolved paths. Where they differ only in case, the disk is asked.

        None means that the disk may ignore case, and cannot say.
        """
        if self.inside(path, folder):
            return True
        if not self.inside(self.folded(path), self.folded(folder)):
            return False
        if self.is_remote(path):
            return None
        depth = folder.rstrip(self.separator).count(self.separator) + 1
        try:
            return os.path.samefile(self.separator.join(path.split(self.separator)[:depth]), folder)
        except (OSError, ValueError):
            return None if self.ignores_case else False

    def is_remote(self, text: str) -> bool:
        """Whether merely looking at this path could open a connection or a device."""
        return False

    def resolve(self, path: str) -> str:
        """The canonical form of where an absolute path leads, through links. A remote path stays as text."""
        real = path if self.is_remote(path) else os.path.realpath(path)
        return self._absolute(real, None) or real

    def _absolute(self, text: str, folder: str | None) -> str | None:
        if not text.startswith("/"):
            if folder is None:
                return None
            text = f"{folder}/{text}"
        path = posixpath.normpath(text)
        return path[1:] if path.startswith("//") else path

    def _other_readings(self, text: str, folder: str | None, env: Environment) -> Iterator[str | None]:
        return iter(())

    def _variable(self, name: str, env: Environment) -> str | None:
        return env.get(name)

    def _with_home(self, text: str, env: Environment) -> str:
        home = self._variable("HOME", env)
        if home and text[1:2] in ("", "/", self.separator):
            return home + text[1:]
        return os.path.expanduser(text) if self is HERE and text.isprintable() else text

    def _with_variables(self, text: str, folder: str | None, env: Environment) -> str:
        def value(match: re.Match[str]) -> str:
            name = match[1] or match[2] or match[3]
            is_working_folder = name.upper() == ("CD" if match[3] else "PWD")
            return (folder if is_working_folder else self._variable(name, env)) or match[0]

        return re.sub(_VARIABLE, value, text)

    def _of_url(self, url: str) -> list[str]:
        """Some programs drop a query or a fragment, and others take it for a part of the name."""
        from urllib.parse import unquote

        paths = dict.fromkeys((re.split("[?#]", url)[0], url))
        return [unquote(self._url_path(each[5:].replace("\\", "/"))) for each in paths]

    def _url_path(self, rest: str) -> str:
        return re.sub(r"^//[^/]*", "", rest)


class _MacOS(PathRules):
    ignores_case = True

    def _absolute(self, text: str, folder: str | None) -> str | None:
        path = super()._absolute(text, folder)
        if path is None or re.match(r"(?i)/\.(?:vol|file)/", path):  # these name a file by its number
            return None
        # The data volume is joined to the root by links that `realpath` does not see.
        path = re.sub(r"(?i)^(?:/\.nofollow|/\.resolve/\d+|/System/Volumes/Data)+(?=/)", "", path)
        if linked := re.match(r"(?i)(?:/private)?(/(?:etc|tmp|var))(?=/|$)", path):
            return f"/private{linked[1].lower()}{path[linked.end() :]}"
        return path


class _Windows(PathRules):
    separator = "\\"
    ignores_case = True

    def is_remote(self, text: str) -> bool:
        return self._without_prefix(text).startswith(("\\\\", "\\??\\"))

    def _absolute(self, text: str, folder: str | None) -> str | None:
        path = self._literal(text, folder)
        if path is None:
            return None
        # Windows drops the dots and spaces that end a name, and NAME:STREAM is a part of the file NAME.
        drive, rest = ntpath.splitdrive(path)
        names = [name.partition(":")[0].rstrip(". ") for name in rest.split("\\")]
        return drive + "\\" + "\\".join(filter(None, names))

    def _literal(self, text: str, folder: str | None) -> str | None:
        """Absolute, with each name as it is written."""
        path = self._without_prefix(text)
        if folder is not None and not path.startswith("\\\\"):
            path = ntpath.join(self._without_prefix(folder), path)
        if re.match(r"[A-Za-z]:\\", path):
            drive, rest = path[:2].upper(), path[2:]
        elif share := re.match(r"\\\\+([^\\]+)\\+([^\\]+)", path):
            drive, rest = f"\\\\{share[1]}\\{share[2]}".lower(), path[share.end() :]
            if share[1] in ("?", ".", "??"):  # a device or a volume's id, which may lead to any file
                return None
        else:
            return None
        if text.replace("/", "\\").startswith("\\??\\") and path.startswith(f"{drive}\\??\\"):
            return None
        return drive + ntpath.normpath("\\" + rest.lstrip("\\"))

    def _without_prefix(self, text: str) -> str:
        r"""With backslashes, and without \\?\, \\.\ or \??\ before a drive or a share."""
        path = text.replace("/", "\\")
        prefix = re.match(r"(?i)(?:\\\\[?.]|\\\?\?)\\+(?:(?=[a-z]:(?:\\|$))|(unc\\))", path)
        if not prefix:
            return path
        rest = path[prefix.end() :]
        return f"\\\\{rest}" if prefix[1] else f"{rest[:2]}\\{rest[3:]}"

    def _other_readings(self, text: str, folder: str | None, env: Environment) -> Iterator[str | None]:
        text = self._with_home(text, env) if text.startswith("~") else text
        literal = None if "\0" in text else self._literal(text, folder)
        yield literal  # Node.js keeps the dots and spaces that end a name
        if re.search(r"\.\.[. ]", text):  # and some programs read ".. " as ".."
            yield self.canonical(re.sub(r"(?<=[\\/]\.\.)[. ]+(?=[\\/]|$)", "", text), folder, env)
        # A drive, as Git Bash, Cygwin, WSL and the path of a URL write it.
        if drive := re.match(r"(?i)[\\/](?:(?:cygdrive|mnt)[\\/])?([a-z]):?(?=[\\/]|$)", text):
            yield self.canonical(f"{drive[1]}:\\{text[drive.end() :]}")
        # Each drive is also shared as \\HOST\C$, and any host name may be this machine's.
        if literal and (shared := re.match(r"\\\\[^\\]+\\([a-z])\$\\", literal)):
            yield self.canonical(f"{shared[1]}:\\{literal[shared.end() :]}")

    def _variable(self, name: str, env: Environment) -> str | None:
        wanted = "USERPROFILE" if name.upper() == "HOME" else name.upper()
        return next((value for key, value in env.items() if key.upper() == wanted), None)

    def _url_path(self, rest: str) -> str:
        if drive := re.match(r"(?i)/*(?:localhost/+)?([a-z])(?::|\||%3a)", rest):
            return f"{drive[1]}:{rest[drive.end() :]}"
        return re.sub(r"^/{4,}", "//", re.sub(r"(?i)^//(?:localhost)?(?=/[^/])", "", rest))


LINUX, MACOS, WINDOWS = PathRules(), _MacOS(), _Windows()
HERE = {"win32": WINDOWS, "darwin": MACOS}.get(sys.platform, LINUX)
