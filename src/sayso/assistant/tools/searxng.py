"""Web search through the JSON API of the user's SearXNG."""

from __future__ import annotations

from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Struct

from sayso.annotations.presets import READ_OPEN_WORLD
from sayso.assistant.fetch import Reply, fetch, place
from sayso.assistant.gating import CallOrigin
from sayso.assistant.tools.tool import Tool, about
from sayso.base.errors import SaysoError
from sayso.base.text import cut

_SECONDS = 15
_MOST_PAGES = 3


class WebSearch(Struct):
    query: Annotated[str, about("What to search the web for.", minLength=1, maxBytes=4096)]
    categories: Annotated[list[str], about("Such as general, news, science or it.", maxItems=50)] = []
    language: Annotated[str, about("A code such as en or pt-BR.", maxBytes=35)] = ""
    max_results: Annotated[int, about("How many to return.", minimum=1, maximum=50)] = 10


class Hit(Struct):
    title: str
    url: str
    snippet: str
    published: str | None


class Hits(Struct):
    notice: str | None
    results: list[Hit]
    answers: list[str]
    suggestions: list[str]


class Searxng:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._url = parts._replace(path=parts.path.rstrip("/").removesuffix("/search") + "/search").geturl()
        self.tool = Tool("searxng_search", "Search the web", READ_OPEN_WORLD, self.search)

    async def search(self, args: WebSearch, _: CallOrigin) -> Hits:
        """Search the web. The query goes to outside search engines, and the results are strangers' text."""
        first = await self._page(args, 1)
        hits = _hits(first)
        failed = [": ".join(map(str, pair)) for pair in _items(first, "unresponsive_engines", list)]
        notes = [f"These engines did not answer: {'; '.join(failed)}."] if failed else []
        for number in range(2, _MOST_PAGES + 1):
            if not 0 < len(hits) < args.max_results:
                break
            try:
                more = {
                    url: hit for url, hit in _hits(await self._page(args, number)).items() if url not in hits
                }
            except SaysoError as problem:
                notes.append(f"There may be more results. {problem}")
                break
            if not more:
                break
            hits |= more
        # Older versions give each answer as text, newer ones as an object.
        answers = _items(first, "answers", str) + [
            _text(one, "answer") for one in _items(first, "answers", dict)
        ]
        return Hits(
            notice=" ".join(notes if hits else ["No results.", *notes]) or None,
            results=list(hits.values())[: args.max_results],
            answers=list(filter(None, answers)),
            suggestions=_items(first, "corrections", str) + _items(first, "suggestions", str),
        )

    async def _page(self, args: WebSearch, number: int) -> dict[str, Any]:
        given = {"categories": ",".join(args.categories), "language": args.language}
        params = {"q": args.query, "format": "json", "pageno": str(number)}
        params |= {name: value for name, value in given.items() if value}
        headers = {"Accept": "application/json"}
        reply = await fetch("SearXNG", "GET", self._url, seconds=_SECONDS, headers=headers, params=params)
        page = reply.json()
        if reply.status != 200 or not isinstance(page, dict) or not isinstance(page.get("results"), list):
            raise SaysoError(f"SearXNG at {place(self._url)} {_trouble(reply, page)}")
        return page


def _trouble(reply: Reply, page: Any) -> str:
    if reply.status == 403:
        return "answered 403: its JSON output is off. Add json to search.formats in its settings.yml."
    if reply.status == 429:
        when = f"in {seconds} seconds" if (seconds := reply.retry_after()) else "later"
        return f"answered 429: its rate limit was reached. Try again {when}, or relax its limiter."
    if 300 <= reply.status < 400:
        target = cut(reply.headers.get("Location", "nowhere"), 200)
        return (
            f"redirected to {target}, which was not followed. Check searxngUrl, and leave !! out of queries."
        )
    if isinstance(page, dict) and (error := _text(page, "error")):
        return f"answered {reply.status}: {cut(error, 300)}"
    if reply.status == 200:
        return "did not answer with JSON search results. Check searxngUrl."
    return f"answered {reply.status}."


def _hits(page: dict[str, Any]) -> dict[str, Hit]:
    return {
        url: Hit(_text(one, "title"), url, _text(one, "content"), _text(one, "publishedDate") or None)
        for one in _items(page, "results", dict)
        if (url := _text(one, "url"))
    }


def _items(page: dict[str, Any], key: str, kind: type) -> list[Any]:
    items = page.get(key)
    return [item for item in items if isinstance(item, kind)] if isinstance(items, list) else []


def _text(item: dict[str, Any], key: str) -> str:
    value = item.get(key)
    return value if isinstance(value, str) else ""
