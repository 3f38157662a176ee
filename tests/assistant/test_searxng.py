"""searxng_search, against a scripted SearXNG."""

import pytest

pytestmark = pytest.mark.anyio


def page(*numbers, **more):
    results = [{"url": f"https://example.org/{n}", "title": f"T{n}", "content": f"C{n}"} for n in numbers]
    return {"query": "q", "results": results, "answers": [], "unresponsive_engines": [], **more}


async def test_results_follow_the_json_api(user, endpoint):
    user.configure(f'searxngUrl = "{endpoint.url}/searx/"')
    async with user.connect() as call:
        endpoint.script = [page(1, 2, answers=["old", {"answer": "new"}], suggestions=["s"]), page(2, 3, 4)]
        found = await call(
            "searxng_search", query="café & 猫", categories=["news", "it"], language="fr", max_results=3
        )
        assert [hit["title"] for hit in found["results"]] == ["T1", "T2", "T3"]
        assert (found["answers"], found["suggestions"], found["notice"]) == (["old", "new"], ["s"], None)
        sent = {"q": "café & 猫", "format": "json", "categories": "news,it", "language": "fr"}
        assert [(request.path, request.query) for request in endpoint.requests] == [
            ("/searx/search", {**sent, "pageno": number}) for number in "12"
        ]

        endpoint.script = [page(unresponsive_engines=[["brave", "too many requests"]])]
        found = await call("searxng_search", query="q")
        assert found["results"] == []
        assert found["notice"] == "No results. These engines did not answer: brave: too many requests."

        endpoint.script = [
            {"results": [{"url": "u", "title": "\ud800", "content": None}, 7, {}]},
            (429, "", {}),
        ]
        found = await call("searxng_search", query="q")
        assert found["results"] == [{"title": "?", "url": "u", "snippet": "", "published": None}]
        assert "limiter" in found["notice"]


async def test_each_failure_names_its_cause(user, endpoint):
    user.configure(f'searxngUrl = "{endpoint.url.replace("//", "//me:hunter2@")}"')
    async with user.connect() as call:
        for reply, cause in [
            ((403, "<h1>Forbidden</h1>", {}), "Add json to search.formats"),
            (
                (429, "Too Many Requests", {"Retry-After": "30"}),
                "rate limit was reached. Try again in 30 seconds",
            ),
            ((400, {"error": "Invalid value for language"}, {}), "400: Invalid value for language"),
            ((200, "<html>", {}), "did not answer with JSON"),
            ((302, "", {"Location": f"{endpoint.url}/elsewhere"}), "not followed"),
            ((502, "", {}), "answered 502"),
        ]:
            endpoint.script, endpoint.requests = [reply], []
            text = await call.error("searxng_search", query="q")
            assert cause in text and "hunter2" not in text
            assert len(endpoint.requests) == 1
        assert "from 1 to 50" in await call.error("searxng_search", query="q", max_results=51)
        endpoint.server.shutdown()
        endpoint.server.server_close()
        assert "cannot be reached" in await call.error("searxng_search", query="q")


async def test_answers_infoboxes_and_unknown_categories_are_reported(user, endpoint):
    user.configure(f'searxngUrl = "{endpoint.url}"')
    async with user.connect() as call:
        box = {"infobox": "Oslo", "id": "https://example.org/oslo", "content": "A city."}
        box["attributes"] = [{"label": "Country", "value": "Norway"}]
        endpoint.script = [page(infoboxes=[box], answers=[{"translations": [{"text": "by"}]}])]
        found = await call("searxng_search", query="oslo")
        assert (found["notice"], found["answers"]) == (None, ["by"])
        assert found["infoboxes"][0]["snippet"] == "A city.\nCountry: Norway"

        endpoint.script = [page(1), {"categories": ["general", "repos"]}]
        found = await call("searxng_search", query="q", categories=["repos", "cooking"], max_results=1)
        assert found["notice"] == "SearXNG has no category cooking, and ignored it. It has: general, repos."

        endpoint.script = [(429, "Too Many Requests", {})]
        assert "pass_ip" in await call.error("searxng_search", query="q")
