"""What a command line is found to do."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.policy.shell import roles, special, table
from sayso.policy.shell.analysis import analyze
from sayso.policy.shell.disk import EMPTY, FileSystem
from sayso.policy.shell.effects import DANGERS, Place
from sayso.policy.shell.line import read_command

PLACE = Place("/home/me/app", "/home/me", "/home/me/app")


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


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd app && npm run check 2>&1 | tail", ["npm run check"]),
        ("CI=1 timeout 60 npm run check -- --fix src; exit $?", ["npm run check"]),
        ("NODE_OPTIONS=--inspect npm test", ["NODE_OPTIONS=--inspect npm test"]),
        ("cd ../other && npm test", ["cd /home/me/other && npm test"]),
        ("npm --prefix /srv test", ["cd /srv && npm test"]),
        ("npm test --script-shell x", ["npm test --script-shell x"]),
        ("go test -v --exec=x ./...; jest --setup 'a(1)'", [None, "jest a(1)"]),
        ("npm install -D left-pad", ["npm install left-pad"]),
        ("git add -A && git commit -m \"$(cat <<'E'\nIt's (1) done\nE\n)\"", ["git add", "git commit"]),
        ("git checkout -b fix; git checkout main", ["git checkout -b", "git checkout"]),
        ("git push -u origin fix", ["git push origin"]),
        ("cd tools && python3 gen.py --fast a", ["python3 tools/gen.py"]),
        ("python manage.py flush", ["python manage.py flush"]),
        ("uv run python -m pytest -xq tests/a.py -k b", ["uv run python -m pytest"]),
        ("pytest ../other", ["pytest ../other"]),
        ("npx tsx src/cli.ts --quiet", ["npx tsx src/cli.ts"]),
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
    ("granted", "covered", "others"),
    [
        (
            "npm run db",
            "npm run db -- seed",
            [
                "npm run db -- reset",
                "npm run db -- drop_all",
                "npm run db -- --force",
                "npm run db -- --prod",
            ],
        ),
        (
            "python manage.py test a",
            "python manage.py test b -v2",
            ["python manage.py createsuperuser", "python manage.py"],
        ),
        ("./ops.sh status", "./ops.sh status web", ["./ops.sh nuke", "./ops.sh --all status --yes"]),
        (
            "pytest tests",
            "pytest -k reset a.py",
            ["pytest --pyargs pip", "pytest --pastebin=all", "pytest --pdb"],
        ),
        ("./ship.sh --dry-run", "./ship.sh -v --dry-run", ["./ship.sh"]),
        ("python ship.py --help", "python ship.py --help 2>&1", ["python ship.py"]),
        ("pytest --version", "pytest -q --version", ["pytest"]),
        ("git push -n origin a", "git push origin b --dry-run", ["git push origin a"]),
        ("make -n install", "make install --dry-run", ["make install"]),
        (
            "git push origin fix",
            "git push -u origin HEAD:feature/a",
            [
                "git push origin main",
                "git push origin fix:refs/heads/master",
                "git push origin v1.2.0",
                "git push origin 'refs/*:refs/*'",
            ],
        ),
        ("git push origin main v1.0", "git push origin HEAD:main v1.1", ["git push origin master v1.0"]),
        ("git fetch origin", "git fetch origin main", ["git fetch origin main:main"]),
        (
            "curl example.com/a",
            "curl -H 'Accept: text/html' example.com/b",
            ['curl -H "X: $(cat a)" example.com', 'curl -A "$(cat a)" example.com'],
        ),
        (
            "code a.json",
            "code -r src/b.py",
            ["code tunnel", "code .", "code a.code-workspace", "code --install-extension a.b"],
        ),
    ],
)
def test_a_scope_covers_everyday_variants_and_nothing_weightier(granted, covered, others):
    assert scopes(granted) == scopes(covered) != [None]
    assert [other for other in others if scopes(other) == scopes(granted)] == []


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
        "recursive": [
            "rm -Rf x",
            "rm x --recursive",
            "find . -name x | xargs rm",
            "uv run rm -r x",
            "rm -f **/*",
            "git rm '*'",
        ],
        "discard": [
            "git checkout -- .",
            "git checkout a.py",
            "git restore x",
            "git reset --hard",
            "git clean -fd",
        ],
        "publish": ["npm publish", "cargo publish", "npm run deploy:web", "twine upload x", "docker push x"],
        "system": ["kill 1", "kill -9 0", "chmod u+s x", "chmod 4755 x"],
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


@settings(max_examples=200)
@given(st.lists(st.sampled_from(BITS), max_size=10).map("".join))
def test_any_text_has_one_result_for_each_part(command):
    parts, effects = read_command(command), analyze(command, PLACE, EMPTY)
    assert len(parts) == len(effects)
    assert parts[0].understood or not any(each.known or each.scope for each in effects)


def test_the_table_uses_only_words_that_the_code_knows():
    folder = Path(table.__file__).parent
    code = "".join(path.read_text(encoding="utf-8") for path in folder.rglob("*.py"))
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


def test_very_long_lines_are_cut_off_or_read_in_one_pass():
    lines = [
        "echo " + '"a"' * 30_000,
        "grep " + "-name a " * 2900,
        "cat " + "../" * 30_000,
        "ls " + "a " * 40_000,
    ]
    assert not any(analyze(each, PLACE, EMPTY)[0].known for each in lines)
    assert analyze("sed '" + "s/[/]/a/;" * 5000 + "'", PLACE, EMPTY)[0].known
