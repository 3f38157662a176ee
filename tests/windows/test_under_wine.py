"""The tests that need Windows, on a Windows Python under Wine. docs/windows.md says what that shows."""

import re

import pytest
from support.wine import windows_python

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def test_the_windows_tests_pass():
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp={scratch}\\tests"]
    with windows_python() as python:
        output = python("-m", "pytest", *options, "tests/windows/native")
    assert re.search(r"^\d+ passed in ", output, re.MULTILINE), output  # and none was skipped
    print(output)
