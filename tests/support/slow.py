"""The `slow` mark. A bare `pytest` leaves these tests out; `-m slow`, or their path, runs them."""

import pytest

from support import peers

SLOW_FIXTURES = {"browser", "postgres_server"}
SLOW_FOLDERS = [peers.TESTS / "real", peers.TESTS / "stress"]


@pytest.hookimpl(tryfirst=True)  # before `-m` reads the marks
def pytest_collection_modifyitems(config, items):
    for item in items:
        if any(map(item.path.is_relative_to, SLOW_FOLDERS)):
            item.add_marker("slow")
            item.add_marker("fresh_process")
        elif SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker("slow")
    if config.option.markexpr:
        return
    paths = [(config.invocation_params.dir / arg.partition("::")[0]).resolve() for arg in config.args]
    named = [path for path in paths if peers.TESTS.resolve() in path.parents]
    kept, left_out = [], []
    for item in items:
        wanted = not item.get_closest_marker("slow") or any(map(item.path.resolve().is_relative_to, named))
        (kept if wanted else left_out).append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = kept


@pytest.hookimpl(tryfirst=True)  # before the fixtures
def pytest_runtest_setup(item):
    peers.allowed = bool(item.get_closest_marker("slow"))
