"""Each system's paths, judged from whichever system runs the tests."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.base.paths import HERE, LINUX, MACOS, WINDOWS

WINDOWS_ENV = {"USERPROFILE": r"C:\Users\kim", "ProgramData": r"C:\ProgramData", "SAYSO_HOME": r"D:\sayso"}
posix_only = pytest.mark.skipif(os.name != "posix", reason="it makes links")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"c:\x\y", r"C:\x\y"),
        ("C:/x//y/", r"C:\x\y"),
        (r"\\?\C:\x\y", r"C:\x\y"),
        ("//?/c:/x/y", r"C:\x\y"),
        (r"\\.\C:\x\y", r"C:\x\y"),
        (r"\??\C:\x\y", r"C:\x\y"),
        (r"\\?\C:", "C:\\"),
        (r"C:\..\..\x\z\..\y", r"C:\x\y"),
        (r"C:\x.\y. .", r"C:\x\y"),
        (r"C:\x::$INDEX_ALLOCATION\y:stream", r"C:\x\y"),
        (r"~\x", r"C:\Users\kim\x"),
        ("~/x", r"C:\Users\kim\x"),
        (r"src\y", r"C:\code\src\y"),
        (r"\x", r"C:\x"),
        ("c:y", r"C:\code\y"),
        ("D:y", None),
        (r"\\Host\Share\x", r"\\host\share\x"),
        ("//host/share/../../x", r"\\host\share\x"),
        (r"\\?\UNC\host\share\x", r"\\host\share\x"),
        (r"\\?\Volume{1}\x", None),
        (r"\\.\GLOBALROOT\Device\HarddiskVolume1\x", None),
        (r"\??\GLOBALROOT\x", None),
        (r"\\host", None),
        ("C:\\x\0", None),
    ],
)
def test_windows_has_one_form_for_a_path(text, expected):
    assert WINDOWS.canonical(text, r"C:\code", WINDOWS_ENV) == expected


@pytest.mark.parametrize(
    "text",
    [
        "/c/ProgramData/sayso",
        "/cygdrive/c/ProgramData/sayso",
        "/mnt/c/ProgramData/sayso",
        "/C:/ProgramData/sayso",
        "file:///C:/ProgramData/sayso",
        "FILE://localhost/c%3A/Program%44ata/sayso#top",
        "file:C|/ProgramData/sayso",
        "file://host/c$/ProgramData/sayso",
        r"\\127.0.0.1\C$\ProgramData\sayso",
        r"%programdata%\sayso",
        r"$env:ProgramData\sayso",
        r"${Env:PROGRAMDATA}\sayso",
        "$PROGRAMDATA/sayso",
        r"%CD%\..\..\ProgramData\sayso",
        r"$HOME\..\..\ProgramData\sayso",
        r"C:\code\.. \ProgramData\sayso",
    ],
)
def test_what_only_some_programs_take_for_a_path_is_a_reading_but_not_the_canonical_form(text):
    assert r"C:\ProgramData\sayso" in WINDOWS.readings(text, r"C:\code\app", WINDOWS_ENV)
    assert WINDOWS.canonical(text, r"C:\code\app", WINDOWS_ENV) != r"C:\ProgramData\sayso"


def test_a_name_that_ends_in_a_dot_has_two_readings_and_a_plain_path_has_one():
    assert WINDOWS.readings(r"C:\code.\x") == [r"C:\code\x", r"C:\code.\x"]
    assert WINDOWS.readings("C:/code/100%") == [r"C:\code\100%"]


@pytest.mark.parametrize(
    "text", [r"\\host\share\x", "//host/share/x", r"\\?\UNC\host\share\x", r"\??\UNC\h\s", r"\\.\pipe\x"]
)
def test_a_share_or_a_device_is_never_looked_at(text, monkeypatch):
    with monkeypatch.context() as patched:
        for name in ("realpath", "samefile"):
            patched.setattr(os.path, name, None)
        resolved = WINDOWS.resolve(text)
        assert WINDOWS.contains(resolved + r"\a", resolved + r"\A\b") is None
    assert resolved == (WINDOWS.canonical(text) or text)
    assert not WINDOWS.is_remote(r"\\?\C:\x")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/tmp/x", "/private/tmp/x"),
        ("/ETC", "/private/etc"),
        ("/Private/var/x", "/private/var/x"),
        ("/variable", "/variable"),
        ("/System/Volumes/Data/Users/kim", "/Users/kim"),
        ("/System/Volumes/Data/private/tmp", "/private/tmp"),
        ("/.nofollow/Users/kim", "/Users/kim"),
        ("/.vol/16777220/2", None),
    ],
)
def test_macos_has_one_form_for_a_path(text, expected):
    assert MACOS.canonical(text) == expected


def test_linux_reads_a_backslash_as_a_letter_and_knows_urls_and_variables():
    env = {"HOME": "/home/kim"}
    assert LINUX.canonical("//tmp/a\\b/./c/..") == "/tmp/a\\b"
    assert LINUX.canonical("x") is None and LINUX.canonical("~/x", env=env) == "/home/kim/x"
    assert LINUX.readings("${HOME}/x", "/code", env) == ["/code/${HOME}/x", "/home/kim/x"]
    assert LINUX.readings("file://localhost/a%20b?c") == ["/a b", "/a b?c"]


def test_a_folder_holds_what_is_below_it_and_not_its_neighbours():
    assert LINUX.inside("/a/b", "/a") and LINUX.inside("/a", "/") and not LINUX.inside("/ab", "/a")
    assert WINDOWS.inside(r"C:\a", "C:\\") and not WINDOWS.inside(r"C:\ab", r"C:\a")


@posix_only
def test_the_disk_says_whether_two_spellings_are_one_folder(tmp_path):
    root = HERE.resolve(str(tmp_path))
    os.mkdir(f"{root}/café")
    other = f"{root}/CAFE\u0301"
    if not os.path.exists(other):
        assert MACOS.contains(f"{root}/café", f"{other}/x") is None
        assert LINUX.contains(f"{root}/café", f"{other}/x") is False
        os.mkdir(other)
        assert MACOS.contains(f"{root}/café", f"{other}/x") is False
        os.rmdir(other)
        os.symlink("café", other)  # as a disk that ignores case would have it
    assert (
        LINUX.contains(f"{root}/café", f"{other}/x") is MACOS.contains(f"{root}/café", f"{other}/x") is True
    )


PIECES = ["/", "\\", "//", "\\\\?\\", "C:", "c", "..", ".", " ", "~", "UNC", "tmp", ":", "$", "file:", "%CD%"]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_a_canonical_path_is_its_own_canonical_form_and_the_first_reading(text):
    for system, folder in (LINUX, "/code"), (MACOS, "/code"), (WINDOWS, r"C:\code"):
        readings = system.readings(text, folder, WINDOWS_ENV)
        if path := system.canonical(text, folder, WINDOWS_ENV):
            assert system.canonical(path) == path == readings[0]
