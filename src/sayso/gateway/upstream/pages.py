"""Joining the pages of a server's list, also when its cursors go round in a circle."""

from __future__ import annotations

from sayso.base.jsontext import Json, dumps

_NAMING_KEYS = ("uri", "uriTemplate", "taskId", "name")


class Pages:
    def __init__(self, key: str) -> None:
        self._key = key
        self._first: Json | None = None
        self._items: list[Json] = []
        self._cursors: list[str | int] = []

    def add(self, page: Json) -> Json | None:
        """The parameters that ask for the next page, or None after the last."""
        cursor = page.pop("nextCursor", None)
        items = [item for item in page[self._key] if isinstance(item, dict)]
        if self._first is None:
            self._first = page
        elif cursor in self._cursors or self._cursors[-1] == "":
            # It may have started again from the top, or be a server that keeps the place itself.
            known = set(map(_name, self._items))
            if not (items := [item for item in items if _name(item) not in known]):
                return None
        self._items += items
        if type(cursor) not in (str, int):
            return None
        self._cursors.append(cursor)
        return {"cursor": cursor}

    def whole(self) -> Json:
        """The first page, with the items of all. Pages that overlap give no item twice."""
        items = {dumps(item): item for item in self._items}.values() if self._cursors else self._items
        return {**(self._first or {}), self._key: list(items)}


def _name(item: Json) -> bytes:
    return dumps(next((item[key] for key in _NAMING_KEYS if key in item), item))
