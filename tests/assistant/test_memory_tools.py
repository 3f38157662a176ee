"""The tool list and the memory tools, through the official SDK's client."""

import sqlite3
from contextlib import closing

import pytest
from jsonschema import Draft202012Validator
from support import model

from sayso.annotations.presets import ACTION, READ_OPEN_WORLD, UPSERT
from sayso.assistant.memory import reads, writes
from sayso.assistant.memory.database import Memory
from sayso.testing import assert_annotations

pytestmark = pytest.mark.anyio

EXCEPTIONS = {
    "searxng_search": READ_OPEN_WORLD,
    "memory.store": UPSERT,
    "memory.note": UPSERT,
    "tree.tag": UPSERT,
    "agent.run_subagent": ACTION,
}
FACTS = {
    "Vet": "The puppy is due for her rabies vaccination in March.",
    "Car": "The mechanic replaced the brake pads and changed the oil.",
    "Bread": "Knead the dough and let it rise overnight before baking.",
    "Ticket": "Reference ZX81QK.",
}


def stored(user):
    """Every row of every table, the word index and the vectors included."""
    with closing(sqlite3.connect(user.home / "memory.sqlite3")) as db:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in tables}


def remember(user, facts):
    with closing(Memory(user.home)) as memory, memory.writing() as db:
        for title, content in facts.items():
            writes.store(db, "default", title, content, None)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_every_tool_is_a_closed_world_read_unless_it_is_an_exception(user, mode):
    user.configure('searxngUrl = "http://127.0.0.1:1"')
    async with user.connect(mode=mode) as call:
        tools = (await call.client.list_tools()).tools
    assert_annotations(tools, EXCEPTIONS)
    assert len(tools) == 14
    for tool in tools:
        assert tool.title and tool.description
        Draft202012Validator.check_schema(tool.input_schema)
        Draft202012Validator.check_schema(tool.output_schema)


@pytest.mark.slow
async def test_read_only_tools_leave_the_memory_unchanged(user, endpoint):
    user.configure(f'searxngUrl = "{endpoint.url}"', model=model.folder())
    endpoint.script = [{"results": []}]
    remember(user, FACTS)  # with no vectors, which recall might be tempted to save
    before, examples = stored(user), {"query": "puppy", "chunk_id": "c1"}
    async with user.connect() as call:
        tools = [tool for tool in (await call.client.list_tools()).tools if tool.annotations.read_only_hint]
        for tool in tools:
            await call(tool.name, **{name: examples[name] for name in tool.input_schema["required"]})
            assert stored(user) == before, tool.name
        assert len(tools) == 10
        await call("tree.tag", chunk_id="c1", tags=["dog"])
        assert stored(user) != before


async def test_writes_are_upserts(user):
    async with user.connect() as call:
        for tool, args in [
            ("memory.store", {"title": "Plan", "content": "first draft", "tags": ["b", "a", "a"]}),
            ("memory.store", {"title": "Plan", "content": "second version"}),
            ("memory.note", {"chunk_id": "c1", "note_text": "old remark"}),
            ("memory.note", {"chunk_id": "c1", "note_text": "ask Grace"}),
            ("tree.tag", {"chunk_id": "c1", "tags": ["Urgent", "work"]}),
        ]:
            assert await call(tool, **args) == {"chunk_ids": ["c1"], "changed": True}
            before = stored(user)
            assert await call(tool, **args) == {"chunk_ids": ["c1"], "changed": False}
            assert stored(user) == before
        chunk = await call("tree.read_chunk", chunk_id="c1")
        assert (chunk["text"], chunk["note"], chunk["tags"]) == (
            "second version",
            "ask Grace",
            ["Urgent", "work"],
        )
        assert chunk["entity_ids"] == ["topic:urgent", "topic:work"]
        assert await call.titles("memory.search", query="grace urgent") == ["Plan"]
        assert await call.titles("memory.search", query="draft remark") == []

        titles = [
            "会議",
            "予定",
            "план",
            "План",
            "🙂",
            "🙃",
            "a b",
            "a-b",
            "a b ",
            "é",
            "e\u0301",
            "x\0a",
            "x\0b",
        ]
        for title in titles:
            await call("memory.store", title=title, content="same", namespace="many")
        assert sorted(await call.titles("memory.search", query="same", k=50)) == sorted(titles)
        assert len(await call.titles("memory.search", query="same")) == 10
        assert (await call("memory.store", title="Plan", content="other", namespace="many"))["chunk_ids"] != [
            "c1"
        ]


async def test_what_is_over_a_limit_is_refused_in_its_unit(user):
    entry = {"title": "t", "content": "c"}
    async with user.connect() as call:
        await call("memory.store", **entry, tags=[f"{number:02}" + "語" * 42 for number in range(50)])
        before = stored(user)
        for tool, args, cause in [
            ("memory.search", {"query": "c", "k": 51}, "k must be from 1 to 50, not 51"),
            ("tree.browse", {"k": 0}, "k must be from 1 to 50"),
            ("memory.recall", {"query": "c", "k": True}, "k: Expected `int`"),
            ("memory.search", {"query": " "}, "query must not be empty"),
            ("memory.search", {}, "required field `query`"),
            ("memory.search", {"qeury": "c"}, "Did you mean 'query'?"),
            ("tree.top_entities", {"kind": "organization"}, "Did you mean 'organisation'?"),
            ("tree.browse", {"since_ms": 10**30}, "since_ms must be"),
            (
                "memory.store",
                {**entry, "tags": ["語" * 43]},
                "tags[0] is 129 bytes in UTF-8; the limit is 128",
            ),
            ("tree.tag", {"chunk_id": "c1", "tags": ["t"] * 51}, "51 items; the limit is 50"),
            ("memory.note", {"chunk_id": "c01", "note_text": "n"}, "no chunk 'c01'"),
            ("tree.read_chunk", {"chunk_id": "c99"}, "no chunk 'c99'"),
        ]:
            assert cause in await call.error(tool, **args)
        assert stored(user) == before
        assert await call.titles("tree.browse", k=None, query=None) == ["t"]


async def test_search_reads_any_script_and_no_syntax(user):
    texts = {
        "ja": "来週の東京での会議はPythonについてです。",
        "zh": "我们明天去北京看猫。",
        "ko": "서울에서 회의가 있습니다",
        "hi": "मुझे किताब पसंद है",
        "th": "ฉันชอบกินข้าวผัด",
        "de": "Die Straße zum Café",
        "en": "Running the big red bus; mail ada@example.org",
        "other": "red and big things near a station",
    }
    remember(user, texts)
    expected = {
        "東京": ["ja"],
        "python": ["ja"],
        "ＰＹＴＨＯＮ 会議": ["ja"],
        "猫": ["zh"],
        "京東": [],
        "서울": ["ko"],
        "什么时候去北京": ["zh"],
        "किताब": ["hi"],
        "कातिब": [],
        "ข้าว": ["th"],
        "STRASSE cafe": ["de"],
        "runs": ["en"],
        '"big red"': ["en"],
        "ada@example.org": ["en"],
        "where is the bus?": ["en"],
        'bus" OR': ["en"],
        "NEAR(station": ["other"],
        "bus*; DROP TABLE chunks --": ["en"],
        "*^()": [],
    }
    async with user.connect() as call:
        assert {query: await call.titles("memory.search", query=query) for query in expected} == expected
        assert "all the words" in (await call("memory.search", query="bus zeppelin"))["notice"]


def test_an_old_title_is_found_among_thousands_of_newer_matches(user):
    remember(user, {"Invoice": "The original."} | {f"n{number}": "an invoice" for number in range(2100)})
    with closing(Memory(user.home)) as memory, memory.reading() as db:
        found = reads.chunks(db, reads.with_all_words(db, "invoice", 3))
    assert [chunk.title for chunk in found] == ["Invoice", "n2099", "n2098"]


async def test_browsing_filters_and_pages(user):
    notes = user.folder / "notes"
    notes.mkdir()
    for day in (1, 2, 3):
        (notes / f"{day}.md").write_text(f"---\ndate: 1970-01-0{day + 1}\n---\nword{day}, says Ada Byron")
    (notes / "m.eml").write_text(
        "From: Ada Byron <ada@x.example>\nSubject: m\nDate: 5 Jan 1970 00:00 Z\n\nhi"
    )
    user.json("assistant", "ingest", notes)
    day = 86_400_000
    async with user.connect() as call:
        first, second = (await call("memory.store", title="long", content="word " * 300))["chunk_ids"]
        assert (await call("tree.read_chunk", chunk_id=first))["next_id"] == second
        sources = {source["kind"]: source for source in (await call("tree.list_sources"))["sources"]}
        assert {kind: one["chunks"] for kind, one in sources.items()} == {
            "document": 3,
            "email": 1,
            "memory": 2,
        }
        (ada,) = (await call("tree.top_entities", kind="person"))["entities"]
        assert (ada["name"], ada["chunks"]) == ("Ada Byron", 4)
        for filters, titles in [
            ({"source_kinds": ["email", "memory"]}, ["long", "long", "m"]),
            ({"source_ids": [sources["document"]["id"]]}, ["3", "2", "1"]),
            ({"source_ids": ["nope"]}, []),
            ({"entity_ids": [ada["id"]], "since_ms": 3 * day}, ["m", "3"]),
            ({"since_ms": 0, "until_ms": 2 * day}, ["2", "1"]),
            ({"until_ms": 0}, []),
            ({"query": "word2"}, ["2"]),
            ({"query": "?"}, []),
        ]:
            assert await call.titles("tree.browse", **filters) == titles, filters
        assert (await call("tree.browse", k=4))["next_offset"] == 4
        last = await call("tree.browse", k=2, offset=4)
        assert last["next_offset"] is None
        assert last["chunks"][1]["source"] == {
            **{key: sources["document"][key] for key in ("id", "kind", "name")},
            "path": str(notes / "1.md"),
        }


@pytest.mark.slow
async def test_recall_finds_by_meaning_and_follows_changes(user):
    user.configure(model=model.folder())
    remember(user, FACTS)
    assert user.json("assistant", "ingest")["embedded"] == 4
    assert user.json("assistant", "ingest")["embedded"] == 0
    async with user.connect() as call:
        assert await call.titles("memory.search", query="dog shots") == []
        for query, title in {"dog shots": "Vet", "automobile repair": "Car", "zx81qk": "Ticket"}.items():
            found = await call("memory.recall", query=query, k=1)
            assert (found["chunks"][0]["title"], found["semantic"], found["notice"]) == (title, True, None)
        await call("memory.store", title="Bread", content="Our flight to Lisbon leaves at dawn.")
        assert await call.titles("memory.recall", query="aeroplane trip", k=1) == ["Bread"]
        assert len(stored(user)["vectors"]) == 4
        remember(user, {"Music": "She practises the violin every evening."})
        assert await call.titles("memory.recall", query="stringed instrument", k=1) == ["Music"]
        user.json("assistant", "forget", "default")
        assert await call.titles("memory.recall", query="stringed instrument") == []


def test_the_shortlist_of_a_large_memory_holds_the_nearest(user):
    np = pytest.importorskip("numpy")
    from sayso.assistant.memory import vectors

    # All near one point, as some models' vectors are, so that their plain signs say nothing.
    points = (np.random.default_rng(1).standard_normal((21_000, 96)) + 3).astype(np.float32)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    embedder = type("Lookup", (), {"id": "m", "embed": lambda _, texts: points[[int(texts[0])]]})()
    with closing(Memory(user.home)) as memory:
        with memory.writing() as db:
            writes.store(db, "n", "t", "c", None)
            db.executemany("INSERT INTO chunks (document, position, text) VALUES (1, 0, '')", [()] * 20_999)
            for row, point in enumerate(points, 1):
                vectors.save(db, row, "m", point)
        index = vectors.VectorIndex(memory, embedder)
        asked = range(0, 21_000, 700)
        assert [list(index.nearest(str(number), 1)) for number in asked] == [[number + 1] for number in asked]


async def test_without_the_model_recall_says_so_and_uses_keywords(user):
    user.configure(model=user.folder / "nowhere")
    remember(user, FACTS)
    assert "embedding model is not available" in user.run("assistant", "ingest").stderr
    async with user.connect() as call:
        found = await call("memory.recall", query="puppy")
    assert ([chunk["title"] for chunk in found["chunks"]], found["semantic"]) == (["Vet"], False)
    assert "embedding model is not available" in found["notice"] and "nowhere" in found["notice"]


async def test_a_hub_that_refuses_is_named_as_the_cause(user, endpoint):
    pytest.importorskip("huggingface_hub")
    user.configure(model="someone/some-model")
    endpoint.script = [(403, "no", {})] * 5
    async with user.connect(env={"HF_ENDPOINT": endpoint.url, "HF_HOME": str(user.folder / "hub")}) as call:
        await call("memory.store", title="t", content="c")
        assert endpoint.requests == []
        assert "could not be fetched from the hub" in (await call("memory.recall", query="c"))["notice"]
    assert any("someone/some-model" in request.path for request in endpoint.requests)
