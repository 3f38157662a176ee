"""Which commands run unasked with no rule of the user's."""

import os

import pytest

posix_only = pytest.mark.skipif(os.name == "nt", reason="makes links and names that Windows refuses")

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


def test_a_program_is_not_planted_on_the_path_unasked(project):
    for folder in (".venv/bin", "node_modules/.bin"):
        assert project.shell(f"cp src/a.py {folder}/ls", mode="autoEdit").decision == "ask_user"
        assert project.shell(f"ls {folder}").decision == "allow"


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


@pytest.mark.skipif(not os.path.exists("/proc/self/cwd"), reason="needs Linux's /proc")
def test_a_link_to_the_commands_own_folder_is_not_resolved_as_ours(project, monkeypatch):
    monkeypatch.chdir(project.path("src"))
    (project.project / "here").symlink_to("/proc/self/cwd")
    (project.project / "there").symlink_to("here/..")
    decisions = [project.shell(each).decision for each in ("cat src/../a", "cat here/../a", "cat there/a")]
    assert decisions == ["allow", "ask_user", "ask_user"]
