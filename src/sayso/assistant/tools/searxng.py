"""Web search through the JSON API of the user's SearXNG."""

from __future__ import annotations

import json
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Struct

from sayso.annotations.presets import READ_OPEN_WORLD
from sayso.assistant.fetch import HttpReply, fetch, place
from sayso.assistant.gating import CallOrigin
from sayso.assistant.tools.tool import AssistantTool, about
from sayso.base.errors import SaysoError
from sayso.base.text import cut

_SECONDS = 15
_MOST_PAGES = 3
_USUAL_CATEGORIES = ("general", "images", "videos", "news", "map", "music", "it", "science", "files")
_LIMITER = (
    "its limiter turns away programs, and waiting will not help. Set server.limiter to false in its"
    " settings.yml, or add this machine's address to pass_ip in its limiter.toml."
)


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
    infoboxes: list[Hit]


class Searxng:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        root = parts.path.rstrip("/").removesuffix("/search")
        self._url = parts._replace(path=f"{root}/search").geturl()
        self._config_url = parts._replace(path=f"{root}/config").geturl()
        self.tool = AssistantTool("searxng_search", "Search the web", READ_OPEN_WORLD, self.search)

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
        notes += await self._unknown_categories(args.categories, first)
        # Older versions give each answer as text, newer ones as an object.
        answers = _items(first, "answers", str) + [_answer(one) for one in _items(first, "answers", dict)]
        infoboxes = [_infobox(one) for one in _items(first, "infoboxes", dict)]
        if not (hits or any(answers) or infoboxes):
            notes.insert(0, "No results.")
        return Hits(
            notice=" ".join(notes) or None,
            results=list(hits.values())[: args.max_results],
            answers=list(filter(None, answers)),
            suggestions=_items(first, "corrections", str) + _items(first, "suggestions", str),
            infoboxes=infoboxes,
        )

    async def _unknown_categories(self, wanted: list[str], page: dict[str, Any]) -> list[str]:
        """SearXNG passes over a category that it does not have, and says nothing."""
        seen = {_text(one, "category") for one in _items(page, "results", dict)}
        assumed = _USUAL_CATEGORIES if seen == {""} else seen  # some versions leave out a result's category
        doubtful = [
            name for name in map(str.strip, ",".join(wanted).split(",")) if name and name not in assumed
        ]
        if not doubtful:
            return []
        try:
            config = (await fetch("SearXNG", "GET", self._config_url, seconds=5, headers={})).json()
        except SaysoError:
            config = None
        known = _items(config, "categories", str) if isinstance(config, dict) else []
        unknown = cut(", ".join(name for name in doubtful if name not in (known or _USUAL_CATEGORIES)), 200)
        if not unknown:
            return []
        if not known:
            return [f"SearXNG may have ignored the category {unknown}. Try {', '.join(_USUAL_CATEGORIES)}."]
        return [f"SearXNG has no category {unknown}, and ignored it. It has: {', '.join(sorted(known))}."]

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


def _trouble(reply: HttpReply, page: Any) -> str:
    if reply.status == 403:
        return "answered 403: its JSON output is off. Add json to search.formats in its settings.yml."
    if reply.status == 429 and (seconds := reply.retry_after()):
        return f"answered 429: its rate limit was reached. Try again in {seconds} seconds."
    if reply.status == 429:  # SearXNG's own limiter names no time
        return f"answered 429: {_LIMITER}"
    if reply.status == 302 and reply.headers.get("Location") == "/":
        return f"redirected to its front page. Check searxngUrl; if that is right, {_LIMITER}"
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


def _answer(answer: dict[str, Any]) -> str:
    """Plain text, a translation or a weather report."""
    weather = answer.get("current")
    translations = "; ".join(_text(one, "text") for one in _items(answer, "translations", dict))
    report = _text(weather, "summary") or json.dumps(weather) if isinstance(weather, dict) else ""
    return _text(answer, "answer") or translations or report


def _infobox(box: dict[str, Any]) -> Hit:
    facts = [f"{_text(one, 'label')}: {one.get('value', '')}" for one in _items(box, "attributes", dict)]
    links = [_text(box, "id"), *(_text(one, "url") for one in _items(box, "urls", dict))]
    url = next((link for link in links if "://" in link), "")
    return Hit(_text(box, "infobox"), url, "\n".join([_text(box, "content"), *facts]).strip(), None)


def _items(page: dict[str, Any], key: str, kind: type) -> list[Any]:
    items = page.get(key)
    return [item for item in items if isinstance(item, kind)] if isinstance(items, list) else []


def _text(item: dict[str, Any], key: str) -> str:
    value = item.get(key)
    return value if isinstance(value, str) else ""
