"""A keyring in the JSON file $TEST_KEYRING. Select it with $PYTHON_KEYRING_BACKEND."""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend


class Keyring(KeyringBackend):
    priority = 0.1

    def get_password(self, service, username):
        return self._items().get(f"{service}/{username}")

    def set_password(self, service, username, password):
        items = self._items() | {f"{service}/{username}": password}
        Path(os.environ["TEST_KEYRING"]).write_text(json.dumps(items))

    def _items(self):
        path = Path(os.environ["TEST_KEYRING"])
        return json.loads(path.read_text()) if path.exists() else {}


def environment(path):
    tests = str(Path(__file__).parent.parent)
    return {"PYTHON_KEYRING_BACKEND": f"{__name__}.Keyring", "PYTHONPATH": tests, "TEST_KEYRING": str(path)}
