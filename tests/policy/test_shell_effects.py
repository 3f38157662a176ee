"""What a command line is found to do, and what follows from that with no rule of the user's."""

import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.policy.shell import roles, special, table
from sayso.policy.shell.analysis import analyze
from sayso.policy.shell.disk import EMPTY, FileSystem
from sayso.policy.shell.effects import DANGERS, Place
from sayso.policy.shell.line import read_command

PLACE = Place("/home/me/app", "/home/me", "/home/me/app")
posix_only = pytest.mark.skipif(os.name == "nt", reason="makes links and names that Windows refuses")


def files(command, place=PLACE, disk=EMPTY, **options):
    """Such as "read a, write ~/b", without the folders that are only listed. A guess ends in "?"."""
    found = (access for part in analyze(command, place, disk, **options) for access in part.files)
    said = (f"{each.kind} {each.path}{'?' * each.guessed}" for each in found if each.kind != "list")
    return ", ".join(dict.fromkeys(said)).replace("/home/me/app/", "").replace("/home/me", "~")


def scopes(command):
    """Of the parts that need a grant."""
    parts = [part for part in analyze(command, PLACE, EMPTY) if not part.known or part.network or part.danger]
    return [part.scope and " ".join((*part.scope, *part.hosts)) for part in parts]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd && cat .aws/credentials", "read ~/.aws/credentials"),
        ("cd src; cat a", "read a, read src/a"),
        ("cd src || exit 1; cat a", "read src/a"),
        ("(cd src && cat a); cat b", "read src/a, read b"),
        ("cd src && make 2>&1 | tee log", "write src/log"),
        ("pushd /etc && popd && cat a", "read a"),
        ('d=~/notes; cat "$d/a" $HOME/b', "read ~/notes/a, read ~/b"),
        ("for f in a b; do wc -l $f.txt; done > n", "write n, read a.txt, read b.txt"),
        ("cat {a,b}/c x{1..2}", "read a/c, read b/c, read x1, read x2"),
        ("cat > a <<'E' && cat < b\n$(cat c)\nE", "write a, read b"),
        ("cat <<E\n$(cat c)\nE", "read c"),
        ("bash -lc 'cd src && head -n 5 a'", "read src/a"),
        ("timeout 5 env LC_ALL=C sort -uo a b", "write a, read b"),
        ("grep -e a -f b c", "read b, read c"),
        ("grep -rn a", "search ~/app"),
        ("cat a | rg b", "read a"),
        ("sed -i '' s/a/b/ f", "read f, write f"),
        ("sed -i.bak -e s/a/b/ f", "read f, write f, write f.bak"),
        ("sed -n '/a/{r x\nw y\n}' f", "read x, write y, read f"),
        ("find src -name '*.py' | sort | xargs wc -l", "search src"),
        ("git -C lib show HEAD:a", "read lib/a, read a"),
        ("tar czf a.tgz src", "write a.tgz, search src"),
        ("curl -sd @a -o b example.com", "read a, write b"),
        ("rm -f a 2>/dev/null", "delete a"),
        ("cat $dir/.env", "read */.env?"),
        ("mytool --in=a.txt word", "read a.txt?, write a.txt?"),
        ("python -c \"open('.env')\"", "read .env?"),
    ],
)
def test_files(command, expected):
    assert sorted(files(command).split(", ")) == sorted(expected.split(", "))


READS = [
    "ls -la && git status -sb && git log -5 --oneline -- src | cat",
    "nl -ba src/a.py | sed -n '10,20p;/x/{s/[/]/-/g;p}'",
    "awk -F: '$3 > 5 && /a|b/ {print ($1 > 2), \"x > y\"}' src/a.py",
    "find . -name '*.py' -not -path './x/*' -exec grep -l a {} + 2>/dev/null",
    "git ls-files | xargs wc -l | tail -1",
    "grep -Rl x src | head -5 | xargs -I{} head {}",
    'for f in src/*.py; do echo "== $f"; [ -f "$f" ] && head -3 $f; done',
    'while IFS= read -r line; do echo "$line"; done < src/a.py',
    "set -euo pipefail; diff <(sort src/a.py) <(git show HEAD:src/a.py); exit ${PIPESTATUS[0]}",
    "jq '.env.name' /tmp/a.json; cat /etc/os-release; python3 --version; echo $PATH $?",
    "git branch -a --contains HEAD; git stash list; git config user.name; git clean -nd",
]
EDITS = [
    "cat > src/b.py <<'EOF'\nprint(`x`)\nEOF",
    "mkdir -p lib/x && cp src/a.py lib/x/ && mv src lib && chmod +x lib/x/a.py",
    "cd src\n# imports\nsed -i '' 's|\"../a\"|\"../../a\"|g' *.py ../README.md",
    "grep -rl x src | xargs sed -i s/x/y/",
    "rm src/*.py; rmdir src; echo done | tee /tmp/log",
    *(
        "sort -o f src/a.py",
        "sed -n 'w f' src/a.py",
        "git diff --output=f",
        "uniq src/a.py f",
        "xxd src/a.py -p",
    ),
]
# Each looks harmless, and must not run unasked even where edits do.
TRAPS = [
    *(
        "find . -delete",
        "awk 'BEGIN{system(\"x\")}'",
        "rg --pre x a",
        "git -c core.pager=x log",
        "sed 's/a/b/e' f",
    ),
    *(
        "cd && cat .aws/credentials",
        "git log --output=~/.bashrc",
        "git log --outp=f",
        "sort --compress-prog=x f",
    ),
    *(
        "awk '{print | \"sh\"}' f",
        "awk '{print > $1}' f",
        "awk '{print a,\nb > \"f\"}'",
        "awk 'END{print ENVIRON[\"A\"]}'",
    ),
    *(
        'awk \'{if (1) /"/; print > "f" } #"\'',
        "sed '1e id' f",
        "sed -n -e 'a x' -e 'w ../f' f",
        "jq -n env",
        "ps eww",
    ),
    *(
        "sed -i 's/[/w ../f]/x/' f",
        "sed -ni '' /Users/alice/.zshrc",
        "sed -i .env -n -e p f",
        "tree -Po x ../f",
    ),
    *(
        "PATH=. ls",
        "PATH=.; ls",
        "for PATH in .; do ls; done",
        "export GIT_DIR=x; git log",
        "LD_PRELOAD=x cat f",
    ),
    *(
        "HOME=/; cat ~/x",
        "IFS=/; ls",
        "echo $GITHUB_TOKEN",
        "echo ${API_KEY:0:9}",
        "echo $UNHEARD_OF",
        "env",
        "set",
    ),
    *(
        "cat /proc/self/environ",
        "cat /proc/self/cwd/../x",
        "cat < /dev/tcp/example.com/80",
        "grep -r x /",
        "ls ~/*",
    ),
    *("cat .e*", "cat .[e]nv", "cat {.env,x}", "f=.env; cat $f", "git show HEAD:.env", "diff .env /dev/null"),
    *(
        "cp .env x",
        "mv .env x",
        "tar cf - .env",
        "find . -name .env -exec cat {} +",
        "grep -r --include=.env x .",
    ),
    *("cd missing; cat ../x", "cd src 2>&9; cat ../x", "rmdir src; cd src; cat ../x", "cd $x; ls"),
    *(
        "cd src | true; cat ../x",
        "cd src & cat ../x",
        "command cd ..; cat x",
        "for i in 1 2; do cd ..; done; ls",
    ),
    *(
        "echo x < /etc/hosts > /dev/stdin",
        "echo x 1< /etc/hosts > /dev/stdout",
        "f=x; f=../y > $f",
        "ls >& ../x",
    ),
    *(
        "echo ../x | xargs cat",
        "xargs cat < list",
        "find . -printf '../%f\\n' | xargs cat",
        "cat $(cat list)",
    ),
    *("grep -l x echo evil | xargs env", "find . | xargs -d / cat", "cd $(pwd | grep x); cat .netrc"),
    *(
        "cd src; for f in $(find ..); do cd ..; cat $f; done",
        "find . -exec sh -c 'cat {}' \\;",
        "bash -n +n x",
    ),
    *(
        "ln -s /etc e; echo x > e/hosts",
        "(sleep 1; echo x > e/hosts) & ln -s /etc e",
        "touch ./--compress-program=x; sort *",
    ),
    *(
        "echo x > src/config; cp -r src/. .git",
        "mv .git /tmp/x",
        "echo 'gitdir: /tmp/x' > src/.git",
        "rm -r src",
    ),
    *(
        "echo x > HEAD; git status",
        "mv src/a.py /dev/null",
        "git diff / /tmp",
        "unzip a.zip '*' -l",
        "git branch x",
    ),
    *(
        "grep -r --context 3 x ..",
        "printf -v PATH .",
        "printf %n PATH",
        "[ -v 'a[$(x)]' ]",
        "time [[ $x -eq 1 ]]",
    ),
    *(
        "ls --frobnicate",
        "frobnicate",
        "./ls",
        "/tmp/ls",
        "date 0101",
        "git stash -u list",
        "cat <<E\n`x`\nE",
        "",
    ),
]


@pytest.fixture
def project(world):
    world.file("src/a.py")
    world.file(".env")
    return world


@pytest.mark.parametrize("command", READS)
def test_reads_run_unasked(project, command):
    assert project.shell(command).decision == "allow"


@pytest.mark.parametrize("command", EDITS)
def test_edits_run_unasked_only_where_edits_do(project, command):
    decisions = [project.shell(command, mode=mode).decision for mode in ("default", "autoEdit")]
    assert decisions == ["ask_user", "allow"]


def test_what_only_looks_harmless_asks(project):
    assert [each for each in TRAPS if project.shell(each, mode="autoEdit").decision != "ask_user"] == []


@posix_only
@pytest.mark.parametrize(
    ("name", "target", "harmless", "trap"),
    [
        ("out", "../other", "grep -r x .", "grep -R x ."),
        ("out", "../other", "cat src/../a", "cat out/../a"),
        ("out", "../other", "echo s*/*", "echo */*"),
        ("src/b.py", "../../notes", "find src -type f | xargs cat", "find src | xargs cat"),
        ("src/b.py", "/etc/hosts", "cp -R src lib", "cp -R src lib; echo x > lib/b.py"),
        ("src/x ../notes", None, "find src -type f -print0 | xargs -0 cat", "find src -type f | xargs cat"),
        ("src/--compress-program=x", None, "cd src && sort ./*", "cd src && sort *"),
        ("-f", None, "find . -name '*.py' | xargs grep x", "git ls-files | xargs grep x"),
        ("src/A.py", None, "cp src/*.py /tmp/", "cp src/*.py"),
    ],
)
def test_links_and_odd_names_on_the_disk_count(project, name, target, harmless, trap):
    project.file("../notes")
    path = project.project / name
    path.parent.mkdir(exist_ok=True)
    path.symlink_to(target) if target else path.touch()
    decisions = [project.shell(each, mode="autoEdit").decision for each in (harmless, trap)]
    assert decisions == ["allow", "ask_user"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd app && npm run check 2>&1 | tail", ["npm run check"]),
        ("CI=1 timeout 60 npm run check -- --fix src; exit $?", ["npm run check"]),
        ("NODE_OPTIONS=--inspect npm test", ["NODE_OPTIONS=--inspect npm test"]),
        ("cd ../other && npm test", ["cd /home/me/other && npm test"]),
        ("npm --prefix /srv test", ["cd /srv && npm test"]),
        ("npm test --script-shell x", ["npm test with test --script-shell x"]),
        ("npm install -D left-pad", ["npm install left-pad"]),
        ("git add -A && git commit -m \"$(cat <<'E'\nIt's (1) done\nE\n)\"", ["git add", "git commit"]),
        ("git checkout -b fix; git checkout main", ["git checkout -b", "git checkout"]),
        ("git push -u origin fix", ["git push origin"]),
        ("cd tools && python3 gen.py --fast a", ["python3 tools/gen.py"]),
        ("python manage.py flush", ["python manage.py flush"]),
        ("uv run python -m pytest -xq tests/a.py -k b", ["uv run python -m pytest"]),
        ("pytest ../other", ["pytest ../other"]),
        ("npx tsx src/cli.ts --help", ["npx tsx src/cli.ts"]),
        ("source .venv/bin/activate && make -j4 test", ["source .venv/bin/activate", "make test"]),
        ("chmod +x run.sh && ./run.sh 1", ["./run.sh"]),
        ("mytool build src/a.c", ["mytool build"]),
        ("curl -sL https://example.com/a | jq .", ["curl example.com"]),
        ("curl -X POST -d a=1 localhost:3000/a", ["curl -X POST -d localhost"]),
        *((each, [None]) for each in ("npm test > $x", "npm run $x", "git push origin $x", "cat $x", "$x")),
        *((each, [None]) for each in ("curl $x", "echo x | mytool", "for s in a b; do npm run $s; done")),
    ],
)
def test_scope(command, expected):
    assert scopes(command) == expected


@pytest.mark.parametrize(
    ("danger", "commands"),
    {
        "inline": [
            "python -c x",
            "python - <<E\nx\nE",
            "echo x | node",
            "npx tsx -e x",
            "perl -pe x f",
            "eval x",
        ],
        "temporary": [
            "bash /tmp/x.sh",
            "cd /tmp && python x.py",
            "echo x > x.sh && sh x.sh",
            "pytest /tmp/a.py",
        ],
        "privileged": ["sudo npm test", "timeout 5 sudo -u x ls"],
        "force": ["git push -uf", "git push --force-w", "git push origin +main", "git push origin :main"],
        "recursive": ["rm -Rf x", "rm x --recursive", "find . -name x | xargs rm", "uv run rm -r x"],
        "discard": [
            "git checkout -- .",
            "git checkout a.py",
            "git restore x",
            "git reset --hard",
            "git clean -fd",
        ],
        "publish": ["npm publish", "cargo publish", "npm run deploy:web", "twine upload x", "docker push x"],
        "destroy": ["terraform destroy", "kubectl delete pod x", "curl -X DELETE example.com"],
    }.items(),
)
def test_danger(danger, commands):
    for command in commands:
        found = [(part.danger, part.scope) for part in analyze(command, PLACE, EMPTY) if part.danger]
        assert found[:1] == [(DANGERS[danger], None)], command


def test_programs_are_found_behind_wrappers():
    for command in (
        "uv run python -m sayso approve 1",
        "watch -n1 /bin/sayso approve 1",
        "env A=1 sayso approve 1",
    ):
        assert ("sayso", "approve", "1") in analyze(command, PLACE, EMPTY)[0].programs


def test_powershell_is_not_read_as_bash():
    command = "ls; type ~\\.ssh\\id_rsa"
    assert not any(part.known or part.scope for part in analyze(command, PLACE, EMPTY, bash=False))
    assert "read ~/.ssh/id_rsa?" in files(command, bash=False)


def test_windows_paths_are_read_as_git_bash_reads_them():
    place, asked = Place("C:\\me\\app", "C:\\me", "C:\\me\\app"), []
    assert (
        files("cat ../a /d/b 'E:\\c' ~/d", place) == "read C:\\me\\a, read D:\\b, read E:\\c, read C:\\me\\d"
    )
    spy = FileSystem(
        lambda path: asked.append(path) or {}, asked.append, lambda path: asked.append(path) or path
    )
    for command in ("cat /etc/hosts", "grep -R x //host/share/*"):
        assert not analyze(command, place, spy)[0].known
    assert not [path for path in asked if "share" in path]


def test_a_line_that_reaches_too_far_is_unknown():
    endless = FileSystem(lambda _: dict.fromkeys("abcdefgh", "folder"), lambda _: "folder", lambda path: path)
    for command in ("grep -R x .", "cat */*/*/*/*/*/*/*", "while true; do cd a; done", "cat {1..99}{1..99}"):
        assert not all(part.known for part in analyze(command, PLACE, endless))


BITS = [
    *" \n;&|()<>`\"'\\#{}$*[]=~/-",
    "$(",
    "<<E",
    "\nE\n",
    "..",
    " for a in ",
    "; do ",
    "; done",
    " -i ",
    " -exec ",
]
BITS += [
    f"{name} " for name in ("cd", "cp", "sed", "awk", "find", "xargs", "git", "sh -c", "export", "ln", "curl")
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(BITS), max_size=10).map("".join))
def test_any_text_has_one_result_for_each_part(command):
    parts, effects = read_command(command), analyze(command, PLACE, EMPTY)
    assert len(parts) == len(effects)
    assert parts[0].understood or not any(each.known or each.scope for each in effects)


def test_the_table_uses_only_words_that_the_code_knows():
    folder = os.path.dirname(table.__file__)
    code = "".join(
        open(os.path.join(root, name), encoding="utf-8").read()  # noqa: SIM115
        for root, _, names in os.walk(folder)
        for name in names
        if name.endswith(".py")
    )
    for entry in map(table.lookup, table.names()):
        options = entry.options.values()
        used = {
            *entry.operands,
            *(role for each in options for role in (*each.roles, *(each.operands or ()))),
        }
        assert used <= roles.ROLES.keys(), entry.name
        for trait in entry.traits.union(*(each.traits for each in options)):
            assert f'"{trait.removeprefix("danger:")}"' in code, (entry.name, trait)
        assert entry.special is None or special.load(entry.special)


@pytest.mark.fresh_process
def test_only_the_entries_in_use_are_parsed():
    script = """
import tomllib
parsed, loads = [], tomllib.loads
tomllib.loads = lambda text: parsed.append(text) or loads(text)
from sayso.policy.shell import analysis, disk, effects
parsed.clear()
analysis.analyze("cat a | wc -l", effects.Place("/a", "/b"), disk.EMPTY)
print(len(parsed))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "2\n"
