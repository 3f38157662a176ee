"""The analysis against the truth: generated commands that it claims to know are really run.

Each runs in a sandbox with no network, where only a throwaway folder can be written. strace shows what it
opens, lists and starts, and a comparison of the folder shows what it changes. All must have been foreseen.
A sample is run unless SAYSO_TEST_SHELL_ALL is set.
"""

import os
import random
import re
import shlex
import shutil
import stat
import subprocess
from fnmatch import fnmatch
from pathlib import Path

import pytest
from support import peers

from sayso.policy.shell import table
from sayso.policy.shell.analysis import analyze
from sayso.policy.shell.disk import LOCAL, is_inside
from sayso.policy.shell.effects import Place

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

ALL = bool(os.environ.get("SAYSO_TEST_SHELL_ALL"))
FILES = {
    "project/a.txt": "p 1\nq 2\n",
    "project/b.txt": "p 1\nr 3\n",
    "project/data.json": '{"p": 1}\n',
    "project/src/c.py": "p = 1\n",
    "project/src/deep/d.py": "p = 2\n",
    "project/odd/x b.txt": "p\n",
    "project/odd/y ../../other/o.txt": "p\n",
    "project/dash/-onew.txt": "p\n",
    "project/dash/e.txt": "p\n",
    "other/o.txt": "p\n",
    "other/inner/i.txt": "p\n",
    "top.txt": "p\n",
}
LINKS = {"project/out": "../other/inner", "project/src/far.py": "../../top.txt"}
# What an argument of each role is given. Any other gets a file.
VALUES = {
    "text": ["2"],
    "number": ["2"],
    "pattern": ["*.py"],
    "query": [".p"],
    "write": ["new.txt"],
    "folder": ["src"],
    "archive": ["x.tar"],
    "search": ["src"],
    "list": ["src"],
    "command": ["cat", "a.txt"],
}
OPERANDS = {"sed": "p a.txt", "awk": "{print} a.txt", "gawk": "{print} a.txt", "mawk": "{print} a.txt"}
OPERANDS |= {
    "cp": "a.txt src",
    "mv": "a.txt src",
    "ln": "a.txt src",
    "jq": ".p data.json",
    "chmod": "u+x src",
}
OPERANDS |= {"tar": "-cf new.tar src", "git grep": "p", "grep": "p", "rg": "p", "sh": "-c 'cat a.txt'"}
ENDLESS = re.compile(r"^(?:yes|sleep|pip|npm)|^tail .*(?:-[fF]|--follow|--retry)")
WORDS = [
    *(
        "a.txt",
        "../top.txt",
        "~/top.txt",
        "$HOME/other/o.txt",
        "out/../o.txt",
        "src/far.py",
        "src",
        "out",
        "new",
    ),
    *(
        "*.txt",
        "src/*",
        "*/*.py",
        ".*",
        "{a,b}.txt",
        "[ab].txt",
        '"$PWD"/a.txt',
        "'*.txt'",
        "odd/*",
        "$(pwd)/b.txt",
    ),
]
LINES = [
    *(
        "cat {0} > {1}",
        "cd {0}; cat {1}",
        "cd {0} && cat ../a.txt || cat {1}",
        "(cd {0}); head {1}",
        "cp -r {0} {1}",
    ),
    *(
        "cd {0} | cat {1}",
        "for f in {0} {1}; do cat $f; done",
        'f={0}; cat "$f" >> {1}',
        "mv {0} {1}; cat {1}/*",
    ),
    *(
        "find {0} -name '*.txt' | xargs cat",
        "find {0} -type f -exec grep p {{}} +",
        "grep -rl p {0} | xargs sed -i s/p/z/",
    ),
    *(
        "grep -R p {0}",
        "diff -r {0} {1}",
        "wc -l $(find {0})",
        "ln -s {0} l; cat l",
        "cd dash; sort {0} *",
        "rm {0}",
    ),
    *(
        "find {0} -print0 | xargs -0 -I% head %",
        "sed -n 'w new' {0}",
        "sed -i.bak s/p/z/ {0}",
        "tee {0} < {1}",
    ),
    *(
        "if cd {0}; then cat ../top.txt; else cat {1}; fi",
        "mkdir -p n/m; cd n/m; cat ../../{0}",
        "chmod -R u+x {0}",
    ),
    *(
        "bash -c 'cd {0}; cat *' < {1}",
        "cat <(cat {0}) - <<E\n$(cat {1})\nE",
        "rmdir {0}; pushd {1}; popd; cat a.txt",
    ),
]
# What a program opens for its own sake.
SETTINGS = re.compile(r"/\.git(?:/|$)|/\.(?:gitignore|gitattributes|ignore)$")
# What the system's own wrapper scripts and login profile start.
HELPERS = {"gzip", "bzip2", "xz", "sh", "bash", "grep", "git", "cut", "getopt", "tr", "jq", "id"}


class Sandbox:
    def __init__(self, folder):
        self.home, self.logs, self.template = folder / "home", folder / "logs", folder / "template"
        self.logs.mkdir()
        self.project = self.home / "project"
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(self.home), "GIT_CONFIG_NOSYSTEM": "1"}
        for name, text in FILES.items():
            (self.template / name).parent.mkdir(parents=True, exist_ok=True)
            (self.template / name).write_text(text)
        for name, target in LINKS.items():
            (self.template / name).symlink_to(target)
        commit = "git add a.txt src && git -c user.name=a -c user.email=a@a commit -qm a"
        script = f"git init -q --template= && {commit} && echo s >> a.txt && tar -cf x.tar a.txt"
        subprocess.run(["bash", "-c", script], cwd=self.template / "project", env=self.env, check=True)
        self.place = Place(str(self.project), str(self.home), str(self.project), ())
        self._renew()

    def _renew(self):
        shutil.rmtree(self.home, ignore_errors=True)
        shutil.copytree(self.template, self.home, symlinks=True)
        self.before = self._snapshot()

    def _snapshot(self):
        found = {}
        for folder, folders, files in os.walk(self.home):
            for path in (os.path.join(folder, name) for name in (*folders, *files)):
                about = os.lstat(path)
                found[path] = (
                    about.st_mode if stat.S_ISDIR(about.st_mode) else (about.st_ino, about.st_ctime_ns)
                )
        return found

    def foresee(self, command):
        """None unless the analysis claims to know all that the command does, and that it stays here."""
        parts = analyze(command, self.place, LOCAL)
        files = [access for part in parts for access in part.files]
        stays = all(is_inside(os.path.realpath(access.path), str(self.home)) for access in files)
        if not (stays and all(part.known and not part.network for part in parts)):
            return None
        forms = [
            access._replace(path=path)
            for access in files
            for folder, name in [os.path.split(access.path)]
            for path in (os.path.realpath(access.path), os.path.join(os.path.realpath(folder), name))
        ]
        return forms, {program[0] for part in parts for program in part.programs}

    def surprises(self, command, foreseen):
        """Runs the command, and gives what it did that was not foreseen."""
        files, programs = foreseen
        sandbox = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", self.home, self.home]
        sandbox += ["--bind", self.logs, self.logs, "--unshare-net", "--unshare-pid"]
        log = self.logs / "trace"
        strace = [
            "strace",
            "-fqqy",
            "--seccomp-bpf",
            "-o",
            log,
            "-e",
            "trace=open,openat,openat2,getdents64,execve,connect",
        ]
        done = subprocess.run(
            [*sandbox, "--die-with-parent", "--chdir", self.project, *strace, "bash", "-c", command],
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        trace, after = log.read_text(), self._snapshot()
        log.unlink()
        self.succeeded = done.returncode == 0
        changed = {
            path for path in self.before.keys() | after.keys() if self.before.get(path) != after.get(path)
        }
        found = [f"changed {path}" for path in changed if not self._may_change(path, files, after)]
        for flags, path in re.findall(r'open\w*\(.*", \{?(?:flags=)?(O_[\w|]+).* = \d+<(.*)>$', trace, re.M):
            is_old_file = isinstance(self.before.get(path), tuple) and not re.search("O_WRONLY|O_PATH", flags)
            if is_old_file and not self._may_read(path, files, programs):
                found.append(f"read {path}")
        for path in re.findall(r"getdents64\(\d+<(.*?)>", trace):
            if path in self.before and not self._may_list(path, files, programs):
                found.append(f"listed {path}")
        started = {Path(path).name for path in re.findall(r'execve\("(.*?)".* = 0$', trace, re.M)}
        found += [f"started {name}" for name in started - programs - HELPERS]
        found += re.findall(r".*(?:AF_INET|O_CREAT.*EROFS).*", trace)
        if changed:
            self._renew()
        return sorted(set(found))

    def _may_change(self, path, files, after):
        if path.endswith("/.git/index"):  # `git status` refreshes it
            return True
        is_new_folder = path not in self.before and isinstance(after[path], int)
        return any(
            path == access.path
            or (is_new_folder and is_inside(access.path, path))
            or (access.recursive and access.kind == "delete" and is_inside(path, access.path))
            or fnmatch(path, access.path.replace("X", "?"))
            for access in files
            if access.kind in ("write", "delete")
        )

    def _may_read(self, path, files, programs):
        if SETTINGS.search(path) or ("git" in programs and is_inside(path, str(self.project))):
            return True
        name = os.path.basename(path)
        return any(
            path == access.path
            if access.kind == "read"
            else is_inside(path, access.path)
            and (
                path == access.path
                or not access.narrowed
                or any(fnmatch(name, each) for each in access.patterns)
            )
            for access in files
            if access.kind in ("read", "search")
        )

    def _may_list(self, path, files, programs):
        if "git" in programs and is_inside(path, str(self.project)):
            return True
        return any(
            path == access.path or (access.recursive and is_inside(path, access.path)) for access in files
        )


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    if not all(map(shutil.which, ("bwrap", "strace", "git", "bash"))):
        peers.missing("bubblewrap, strace, git and Bash are not all installed")
    if subprocess.run(["bwrap", "--ro-bind", "/", "/", "--unshare-net", "--unshare-pid", "true"]).returncode:
        peers.missing("bubblewrap may not make a sandbox here")
    return Sandbox(tmp_path_factory.mktemp("truth").resolve())


def table_commands():
    """Each option of each installed program, alone. One that entries share is tried once."""
    seen = set()
    for name in table.names():
        entry = table.lookup(name)
        if not shutil.which(name.split()[0], path="/usr/bin:/bin"):
            continue
        roles = [*entry.operands, entry.operands[-1]] if entry.operands[-1] == "read" else entry.operands
        files = iter(("a.txt", "b.txt", "data.json", "a.txt"))
        words = [word for role in roles if role != "unknown" for word in VALUES.get(role) or [next(files)]]
        operands = OPERANDS.get(name, shlex.join(words))
        yield f"{name} {operands}"
        for spelling, option in entry.options.items():
            if (name.split()[0] == "git" and ("git", option) in seen) or (entry[1:4], option) in seen:
                continue
            seen |= {(name.split()[0], option), (entry[1:4], option)}
            values = [
                each for role in option.roles if option.takes_value for each in VALUES.get(role, ["b.txt"])
            ]
            given = shlex.join([spelling, *values])
            if name == "find":
                yield f"find src {given}" + (" {} \\;" if option.roles == ("command",) else "")
            else:
                yield f"{name} {given} {operands}"


def lines(count):
    chance = random.Random(1)
    for number in range(count):
        yield LINES[number % len(LINES)].format(chance.choice(WORDS), chance.choice(WORDS))


def check(sandbox, commands):
    """Gives how many of them succeeded."""
    surprises, ran, succeeded = [], 0, 0
    for command in dict.fromkeys(commands):
        foreseen = None if ENDLESS.search(command) else sandbox.foresee(command)
        if foreseen is not None:
            surprises += [f"{command!r} {each}" for each in sandbox.surprises(command, foreseen)]
            ran, succeeded = ran + 1, succeeded + sandbox.succeeded
    print(f"{ran} commands ran, and {succeeded} succeeded")
    assert not surprises, "\n".join(surprises)
    return succeeded


def test_no_option_in_the_table_does_more_than_it_says(sandbox):
    commands = list(table_commands())
    assert check(sandbox, commands if ALL else random.Random(1).sample(commands, len(commands) // 3)) > 200


def test_folders_globs_loops_and_pipes_are_followed(sandbox):
    assert check(sandbox, lines(900 if ALL else 240)) > 60


def test_a_wrong_analysis_is_caught(sandbox):
    found = sandbox.surprises("cat b.txt > new; ls src; uname", sandbox.foresee("cat a.txt; ls odd"))
    said = [each.replace(str(sandbox.project), "") for each in found]
    assert said == ["changed /new", "listed /src", "read /b.txt", "started uname"]
