import shutil
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sayso.policy.call import Context, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import GrantScope

ALLOWING = PolicyEngine([PolicyRule(decision="allow", command_prefix=["git", "echo", "cat", "sh", "["])])
DENYING = [
    PolicyEngine([PolicyRule(decision="allow", priority=1), PolicyRule(decision="deny", **keys)])
    for keys in ({"command_prefix": "git push"}, {"command_regex": r"git (-\S+ \S+ )?push\b"})
]


def check(engine, command, **context):
    return engine.check(ToolCall("shell", "run", {"command": command}), Context(**context))


@pytest.mark.parametrize(
    "command",
    [
        "git status",
        " git status; git diff && echo 'a; rm b' | cat &\n",
        '(git log) || echo "$(git diff) $HOME ${USER:-me}" `git log` $((1 + 2))',
        "git diff \\\n  --stat # rm -rf",
        "if [ -f a ]; then cat *.md {a,b}; fi",
        "cat <(git log)",
        "sh -c 'git status && echo é'",
        "echo '$(rm a)' \"\\$(rm a)\" \\;",
    ],
)
def test_allowed_when_every_part_is(command):
    assert check(ALLOWING, command).decision == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "",
        "gitk",
        "git\u00a0status",
        "git status; rm a",
        "git status\nrm a",
        "git status\r\nrm a",
        "echo $(rm a)",
        'echo "`rm a`"',
        "echo `git log` `rm a`",
        "echo ${x:-`rm a`}",
        "echo ${x@P}",
        "echo $((x))",
        "cat >(rm a)",
        "git\\\nk",
        "echo a\n\\\nrm a",
        "./git status",
        "PATH=. git status",
        "PATH=.; git status",
        "export PATH=.; git status",
        "for PATH in .; do git status; done",
        "git() { rm a; }; git status",
        "[ -v 'a[$(rm a)]' ]",
        "sh -c 'rm a'",
        'sh -ec "$x"',
        "echo rm a | sh",
        "git log > a",
        "> a git log",
        "git status; > a",
        "(git log) 2>> a",
        "echo $(< a)",
        "echo 'open",
        "git status" + " && git status" * 600,
        "echo " + "$(echo " * 2000 + ")" * 2000,
        "git|" * 24_000,
        ["git", "status"],
    ],
    ids=lambda command: ascii(command)[:40],
)
def test_not_allowed(command):
    assert check(ALLOWING, command).decision == "ask_user"


@pytest.mark.parametrize("engine", DENYING, ids=["prefix", "regex"])
@pytest.mark.parametrize(
    "command",
    [
        "make && git push",
        "A=1 /usr/bin/git   'push'",
        "g\\it pu''sh",
        "git -C app push",
        "git > log push",
        "git pu\\\nsh",
        "git $ACTION",
        "git {push,}",
        "git pus?",
        "$GIT push",
        "git $'\\x70ush'",
        "sudo -u me env A=1 timeout 5 git push",
        "find . -exec git push \\;",
        "xargs -n1 bash -lc 'git push'",
        "eval git push",
        "watch 'git push'",
        "cat <<EOF\n`git push`\nEOF",
        "bash <<< 'git push'",
        "for a in b; do git push; done",
    ],
)
def test_denied_however_it_is_spelt(engine, command):
    assert check(engine, command, mode="yolo").decision == "deny"


@pytest.mark.parametrize("engine", DENYING, ids=["prefix", "regex"])
@pytest.mark.parametrize(
    "command",
    [
        "echo git push",
        "git pushed",
        "git commit -m 'git push' > log",
        "git commit -m \"$(cat <<'EOF'\nStop `git push`\nEOF\n)\"",
        "sudo ls $HOME",
        'for f in *.md; do wc -l "$f"; done',
        "export A=1; [[ -n $A ]] && bash build.sh",
        "case $A in a) ls;; *) pwd;; esac",
    ],
)
def test_not_denied_needlessly(engine, command):
    assert check(engine, command).decision == "allow"


def test_options_in_a_deny_prefix_may_move():
    engine = PolicyEngine([PolicyRule(decision="deny", command_prefix=["rm -rf", "git push --force"])])
    commands = ["rm -fr a", "rm a -r -f", "git push origin --force", "rm -r a", "rm *.log", "git push"]
    assert [check(engine, each).decision for each in commands] == ["deny"] * 3 + ["ask_user"] * 3


def test_redirection():
    engine = PolicyEngine([PolicyRule(decision="allow", command_prefix="cat", allow_redirection=True)])
    assert check(engine, "cat <<EOF > a\nhello $USER\nEOF").decision == "allow"
    assert check(engine, "cat <<EOF > a\n`rm a`\nEOF").decision == "ask_user"
    assert check(ALLOWING, "cat a > b", mode="autoEdit").decision == "allow"
    assert "allowRedirection" in check(ALLOWING, "cat a > b").message


def test_a_grant_must_lift_every_part():
    engine = PolicyEngine([PolicyRule(decision="ask_user", command_prefix="rm")])
    assert check(engine, "make; ls", interactive=False).max_grant_scope == GrantScope.ANY
    verdict = check(engine, "make; rm a", interactive=False)
    assert (verdict.decision, verdict.max_grant_scope, verdict.is_default) == ("deny", GrantScope.NONE, False)


def test_a_catch_all_deny_leaves_a_chain_to_its_parts():
    rest = [PolicyRule(decision="deny", priority=0), PolicyRule(decision="ask_user", command_prefix="make")]
    engine = PolicyEngine([*ALLOWING.rules, *rest])
    decisions = [check(engine, f"git; {each}").decision for each in ("cat", "make", "rm")]
    assert decisions == ["allow", "ask_user", "deny"]


def test_a_deny_on_the_whole_line_holds():
    piped = PolicyRule(decision="deny", command_regex=r"git .*\| *cat", priority=200)
    assert check(PolicyEngine([*ALLOWING.rules, piped]), "git log | cat").decision == "deny"


# Only `good` is allowed. Neither it nor `bad` exists, so Bash runs nothing and reports each attempt.
GOOD = PolicyEngine([PolicyRule(decision="allow", command_prefix="good", allow_redirection=True)])
SHAPES = [
    *("good {}bad{}", 'good "{}bad{}"', "good '{}bad{}'", "good #{}bad{}", "good `good {}bad{}`"),
    *("good $(good {}bad{})", "good <<E\n{}bad{}\nE", "good <<'E'\n{}bad{}\nE", "good ${{x:-{}bad{}}}"),
]
MARKS = st.lists(st.sampled_from([*" \n;&|()`\"'\\#{}$", "$(", "<(", "\\\n", "\nE\n", "good"]), max_size=3)


@pytest.mark.skipif(not shutil.which("bash"), reason="needs Bash")
@settings(max_examples=300)
@given(st.sampled_from(SHAPES), MARKS, MARKS)
@example("good {}bad{}", [], [])
def test_bash_runs_nothing_but_what_was_allowed(tmp_path_factory, shape, before, after):
    command = shape.format("".join(before), "".join(after))
    if check(GOOD, command).decision == "allow":
        script = 'command_not_found_handle() { echo "$1" >&9; }; exec 9>&1 >&2; PATH=/none; eval "$1"; wait'
        folder = tmp_path_factory.getbasetemp()
        ran = subprocess.run(
            [shutil.which("bash"), "-c", script, "bash", command], cwd=folder, capture_output=True, input=b""
        )
        assert set(ran.stdout.split()) <= {b"good"}


@pytest.mark.parametrize(
    "command",
    [
        "printf -v PATH .; echo",
        "printf -v 'a[$(rm b)]' x",
        "test -v 'a[$(rm b)]'",
        "echo | read 'a[$(rm b)]'",
    ],
)
def test_a_builtin_that_names_a_variable_is_not_allowed(command):
    engine = PolicyEngine([PolicyRule(decision="allow", command_prefix=["printf", "test", "read", "echo"])])
    assert check(engine, "printf '%s' -v; test -f a; echo | read line").decision == "allow"
    assert check(engine, command).decision == "ask_user"


@pytest.mark.parametrize(
    "command", ["source <(echo git push)", ". /dev/stdin <<< 'git push'", "env -S'git push'"]
)
def test_code_that_cannot_be_seen_meets_a_deny(command):
    verdict = check(DENYING[0], command)
    assert (verdict.decision, verdict.rule.decision, verdict.max_grant_scope) == (
        "ask_user",
        "deny",
        GrantScope.NONE,
    )


def test_a_second_spelling_of_the_command_key_is_doubted():
    def decision(engine, **args):
        return engine.check(ToolCall("shell", "run", args)).decision

    assert decision(ALLOWING, command="git log", Command="rm a") == "ask_user"
    assert [decision(engine, Command="git push") for engine in DENYING] == ["deny", "deny"]


@pytest.mark.parametrize("key", ["command_prefix", "command_regex"])
def test_common_syntax_does_not_meet_a_deny(key):
    engine = PolicyEngine([PolicyRule(decision="deny", **{key: "git push"})])
    commands = [
        *("python - <<'EOF'\nprint(1)\nEOF", "python - <<EOF 2>&1 | tail\n$(date) ${A}\nEOF"),
        *("git commit -F - <<'EOF'\nStop git push\nEOF", 'git -C "$DIR" status', "env A=$B npm start"),
        *("i=$((i+1))", "exit ${PIPESTATUS[0]}", "a=(1 2); echo ${a[@]:1} ${b:=c}", "f() { ls; }; f"),
        *("for ((i=0; i<3; i++)); do ls; done", "[[ $n -gt 1 ]] && ls", 'timeout "$T" $HOME/bin/make'),
    ]
    assert [each for each in commands if check(engine, each, mode="yolo").decision == "deny"] == []


@pytest.mark.parametrize(
    "command",
    [
        *("f() { git push; }; f", "a=($(git push))", "echo ${a:=$(git push)}", "echo $((`git push`))"),
        *("uv run git push", "bash <<E\ngit push\nE", "git push; echo 'open", "cat <<E | git push\nE"),
    ],
)
def test_a_command_that_is_written_out_is_denied_in_any_syntax(command):
    assert check(DENYING[0], command).decision == "deny"


@pytest.mark.parametrize(
    "command",
    [
        "$GIT push",
        "curl x | sh",
        "echo 'open",
        "x='a[$(b)]'; echo $((x))",
        "git -c alias.p=push p",
        "pwsh -c x",
    ],
)
def test_a_line_that_may_hide_a_denied_command_asks_and_no_grant_lifts_it(command):
    verdict = check(DENYING[0], command)
    assert (verdict.decision, verdict.max_grant_scope) == ("ask_user", GrantScope.NONE)
    assert check(DENYING[0], command, mode="yolo").decision == "deny"


def test_a_deny_knows_each_spelling_of_an_option():
    engine = PolicyEngine([PolicyRule(decision="deny", command_prefix=["rm -rf", "git push --force"])])
    denied = ["rm -Rf x", "rm --recursive --force x", "rm x --rec -f", "git push -f", "git -C a push -uf o"]
    others = ["rm -R x", "rm --force x", "git push -u o", "git push --follow-tags"]
    decisions = [check(engine, each, mode="yolo").decision for each in (*denied, *others)]
    assert decisions == ["deny"] * len(denied) + ["allow"] * len(others)


@pytest.mark.parametrize(
    ("rule", "allowed", "stopped"),
    [
        ("git log", "git log -p --stat", "git log --output=notes"),
        ("git log", "git log -- $FILE", "git log $(echo --output=notes)"),
        ("find", "find . -exec grep a {} +", "find . -delete"),
        ("find", "find . -newer a", "find . -exec make \\;"),
        ("sort", "sort -u *.txt", "sort -uo f"),
        ("sed", "sed -n 1p f", "sed -n 'w f'"),
        ("awk", "awk '{print $1}'", "awk 'BEGIN{system(\"x\")}'"),
        ("rg", "rg -n a", "rg --pre x a"),
        ("ls", "ls 2>/dev/null", "ls 2>errors"),
        ("ls", "ls >/dev/null 2>&1 </dev/null", "ls >&errors"),
    ],
)
@pytest.mark.parametrize("key", ["command_prefix", "command_regex"])
def test_allowing_a_reader_allows_only_reading(key, rule, allowed, stopped):
    engine = PolicyEngine([PolicyRule(decision="allow", **{key: rule})])
    assert [check(engine, each).decision for each in (allowed, stopped)] == ["allow", "ask_user"]


def test_a_rule_that_names_more_than_reading_allows_it():
    engine = PolicyEngine([PolicyRule(decision="allow", command_prefix=["sed -i", "sort -o", "rm", "git"])])
    commands = ("sed -i s/a/b/ f", "sort -o f g", "rm f", "git diff --output=f")
    assert {check(engine, each).decision for each in commands} == {"allow"}
