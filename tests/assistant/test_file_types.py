"""What ingest makes of PDF, Word, reStructuredText and Maildir, and of damaged files."""

import os
from contextlib import closing
from pathlib import Path

import docx
import pytest

from sayso.assistant.memory import ingest, office, reads, writes
from sayso.assistant.memory.database import Memory
from sayso.assistant.memory.recall import Recall


class Notes:
    def __init__(self, folder, memory):
        self.folder, self.memory = folder, memory

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def ingest(self):
        return ingest.Ingest(self.memory, [self.folder]).run()

    def browse(self, **filters):
        with self.memory.reading() as db:
            return reads.chunks(db, reads.browse(db, k=50, **filters))

    def entities(self, kind):
        with self.memory.reading() as db:
            return {entity.id: entity.chunks for entity in reads.top_entities(db, kind, 50)}


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes").mkdir()
    with closing(Memory(tmp_path / "home")) as memory:
        yield Notes(tmp_path.resolve() / "notes", memory)


def pdf(text):
    drawing = f"BT /F1 12 Tf 72 700 Td ({text}) Tj ET"
    return f"""%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R
  /Resources <</Font <</F1 <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>> >> >> >> endobj
4 0 obj <</Length {len(drawing)}>> stream
{drawing}
endstream endobj
trailer <</Root 1 0 R>>
%%EOF"""


def mail(subject, headers="Date: Mon, 01 Jan 2024 10:00:00 +0000", body="Hello."):
    return f"From: Ada K. Byron <ada@engines.example>\nSubject: {subject}\n{headers}\n\n{body}\n"


def test_pdf_and_word_files_are_read_and_the_rest_are_named(notes):
    word = docx.Document()
    word.add_heading("Lease terms", 1)
    row = word.add_table(1, 2).rows[0]
    row.cells[0].text, row.cells[1].text = "Rent", "900"
    word.add_paragraph("Signed in Zürich.")
    word.save(notes.folder / "a.docx")
    files = {
        "boiler.pdf": pdf("Bleed the radiators"),
        "scan.pdf": pdf(""),
        "cut.pdf": "%PDF-1.4",
        "b.xlsx": "",
    }
    for name, content in files.items():
        notes.write(name, content)
    report = notes.ingest()
    assert {chunk.title: chunk.text for chunk in notes.browse()} == {
        "Lease terms": "# Lease terms\n\nRent | 900\n\nSigned in Zürich.",
        "boiler": "Bleed the radiators",
    }
    reasons = {os.path.basename(skipped.path): skipped.reason for skipped in report.skipped}
    assert "OCR" in reasons.pop("scan.pdf") and "cannot be opened" in reasons.pop("cut.pdf")
    assert (reasons, report.ignored_types) == ({}, {".xlsx": 1})


def test_a_reader_that_fails_or_takes_too_long_costs_only_its_file(notes, monkeypatch):
    monkeypatch.setitem(ingest.FORMATS, ".html", ingest.Format("document", lambda *_: 1 / 0))
    monkeypatch.setattr(office, "_SECONDS", 0.001)
    for name in ("a.html", "b.pdf", "c.txt"):
        notes.write(name, "tulips")
    report = notes.ingest()
    assert (report.added, len(report.skipped)) == (1, 2)


def test_a_maildir_is_read_and_a_flagged_message_keeps_its_note(notes):
    notes.write("Mail/new/one.host", mail("one"))
    notes.write("Mail/cur/two.host!2,S", mail("two"))
    notes.write("Mail/tmp/three.eml", mail("half delivered"))
    notes.write("Mail/.Sent/cur/four.host", mail("four"))
    (notes.folder / "Mail/.Sent/new").mkdir()
    notes.ingest()
    assert {chunk.title for chunk in notes.browse()} == {"one", "two", "four"}

    (before,) = notes.browse(query="one")
    with notes.memory.writing() as db:
        writes.note(db, before.id, "reply soon")
    (notes.folder / "Mail/new/one.host").rename(notes.folder / "Mail/cur/one.host!2,S")
    assert notes.ingest().unchanged == 3
    assert [(chunk.id, chunk.note) for chunk in notes.browse(query="one")] == [(before.id, "reply soon")]


def test_a_parameter_given_both_whole_and_in_parts_is_read(notes):
    twice = "name*0*=utf-8''a; name*=utf-8''a.pdf"
    notes.write("a.eml", mail("a", f"Content-Disposition: attachment; {twice.replace('name', 'filename')}"))
    notes.write("b.eml", mail("b", f"Content-Type: text/plain; charset=utf-8; {twice}", "Grüße"))
    assert notes.ingest().skipped == []
    assert notes.browse(query="a.pdf") and notes.browse(query="grüße")


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("café ".encode() + b"\xff done", "café \ufffd done"),
        ("привет".encode()[:-1], "приве\ufffd"),
        ("café ".encode("utf-8-sig") + b"\x92", "café \ufffd"),
        (b"plain \x81", "plain \ufffd"),
        ("café née".encode("cp1252"), "café née"),
    ],
)
def test_a_stray_byte_is_one_replacement_character(notes, data, text):
    notes.write("a.txt", data)
    notes.ingest()
    assert notes.browse()[0].text == text


def test_restructured_headings_give_the_title_and_topics(notes):
    notes.write(
        "a.rst", "======\nGarden\n======\n\nSoil mix\n--------\nLoam.\n\n----\n\n=== ===\nA   B\n=== ===\n"
    )
    notes.ingest()
    assert notes.browse()[0].title == "Garden"
    assert set(notes.entities("topic")) == {"topic:garden", "topic:soil mix"}


def test_a_person_is_one_entity_however_named(notes):
    notes.write("a.eml", mail("a"))
    notes.write("b.txt", "Lunch with Ada Byron.")
    notes.write("c.txt", "Later Ada K. M. Byron left.")
    notes.ingest()
    assert notes.entities("person") == {"person:ada byron": 3}
    for name in ("Ada Byron", "Person: Ada K. Byron", "dr. ada k byron"):
        assert len(notes.browse(entity_ids=[name])) == 3, name
    assert len(notes.browse(entity_ids=["ada@engines.example"])) == 1


def test_mail_from_the_future_is_not_the_newest(notes):
    future = "Date: Thu, 01 Jan 3609 10:00:00 +0000"
    notes.write("a.eml", mail("undatable", future))
    notes.write("b.eml", mail("received", f"{future}\nReceived: by mx; Sun, 01 Jan 2023 10:00:00 +0000"))
    notes.write("c.eml", mail("newest"))
    notes.ingest()
    assert [chunk.title for chunk in notes.browse()] == ["newest", "received", "undatable"]


def test_files_that_older_readers_stored_are_read_once_more(notes, monkeypatch):
    notes.write("a.rst", "Garden\n======\n")
    with monkeypatch.context() as old:
        old.setattr(ingest, "_READERS", "r1")
        old.setitem(ingest.FORMATS, ".rst", ingest.FORMATS[".txt"])
        notes.ingest()
    (before,) = notes.browse()
    assert notes.ingest().unchanged == 1
    assert [(chunk.id, chunk.title) for chunk in notes.browse()] == [(before.id, "Garden")]


def test_recall_prefers_words_that_stand_together(notes):
    filler = "and so on " * 10
    notes.write("apart.txt", f"spare {filler} key")
    notes.write("together.txt", f"spare key {filler} and more")
    for number in range(5):
        notes.write(f"other{number}.txt", "nothing of the kind")
    notes.ingest()
    rows = Recall(notes.memory, None).recall("where did I hide the spare key?", 5).rows
    with notes.memory.reading() as db:
        assert [chunk.title for chunk in reads.chunks(db, rows)] == ["together", "apart"]


def test_a_path_in_an_unknown_users_home_is_named_and_the_rest_is_read(notes):
    notes.write("a.md", "otter")
    report = ingest.Ingest(notes.memory, [Path("~no-such-user/notes"), notes.folder]).run()
    assert report.added == 1 and "~no-such-user" in report.skipped[0].path
