import subprocess

import pytest

from sayso.policy.project import find_project, project_key


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path.resolve() / "home"
    (home / "code/app/src").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    return home


@pytest.mark.parametrize(
    ("markers", "project"),
    [
        ([], "code/app/src"),
        (["code/app/.git"], "code/app"),
        (["code/.git", "code/app/.git"], "code/app"),
        (["code/.git", "code/app/.sayso"], "code"),
        (["code/app/.sayso"], "code/app"),
        ([".git", ".sayso", "../.git"], "code/app/src"),
    ],
)
def test_the_project_of_a_folder(home, markers, project):
    for marker in markers:
        (home / marker).touch()
    assert find_project(home / "code/app/src") == str(home / project)


def test_a_home_or_a_root_is_no_project(home):
    (home / ".git").mkdir()
    (home / "code/back").symlink_to(home)
    for folder in (home, home.parent, home.anchor, "/home/another", home / "code/.."):
        assert find_project(folder) is None
    assert find_project(home / "code/back") is None


def test_worktrees_share_a_key_and_a_pretender_does_not(home):
    main, second, pretender = home / "code/app", home / "second", home / "pretender"
    git = ["git", "-C", main, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "x"], ["worktree", "add", second]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    pretender.mkdir()
    (pretender / ".git").write_bytes((second / ".git").read_bytes())
    assert project_key(second) == project_key(main) == str(main)
    assert project_key(pretender) == str(pretender)
