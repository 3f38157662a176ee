"""`sayso assistant ingest`"""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import click
import msgspec

from sayso.assistant.memory.database import Memory
from sayso.assistant.memory.ingest import Ingest, IngestReport, roots
from sayso.assistant.memory.recall import load_embedder
from sayso.assistant.memory.records import NotDownloaded
from sayso.assistant.settings import load_settings
from sayso.base.errors import SaysoError
from sayso.cli.options import home_option, json_option
from sayso.cli.output import print_json, say


@click.command("ingest")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False, path_type=Path))
@home_option
@json_option
def command(paths: tuple[Path, ...], home: Path, as_json: bool) -> None:
    """Read notes, pages, PDF and Word files, and mail into the memory.

    A second run does only what changed. With no PATH, everything that was ingested before is brought up to
    date. A file that cannot be read is named and skipped.

    \b
    Examples:
      sayso assistant ingest ~/notes ~/mail/archive.mbox
      sayso assistant ingest
    """
    model = load_settings(home).embedding_model
    with closing(Memory(home)) as memory:
        ingest = Ingest(memory, paths or roots(memory))
        with _bar("Reading", ingest.total_bytes) as advance:
            report = ingest.run(advance)
        for skipped in report.skipped:
            say(f"skipped {skipped.path}: {skipped.reason}", err=True)
        embedded = _embed(memory, model) if model else 0
    if as_json:
        print_json({**msgspec.to_builtins(report), "embedded": embedded})
    else:
        say(
            f"Documents: {report.added} added, {report.updated} updated, {report.unchanged} unchanged, "
            f"{report.removed} removed. Skipped: {len(report.skipped)}. Chunks embedded: {embedded}."
            + (
                f" Files of other types, ignored: {report.ignored} ({_types(report)})."
                if report.ignored
                else ""
            )
        )
    nothing_read = not (report.added or report.updated or report.unchanged or report.removed)
    if (report.skipped and nothing_read) or not all(
        os.path.exists(os.path.expanduser(path)) for path in paths
    ):
        sys.exit(1)


def _types(report: IngestReport) -> str:
    commonest = Counter(report.ignored_types).most_common()
    return ", ".join(kind for kind, _ in commonest[:12]) + (", …" if commonest[12:] else "")


def _embed(memory: Memory, model: str | Path) -> int:
    with memory.reading() as db:
        if not db.execute("SELECT 1 FROM chunks").fetchone():
            return 0
    try:
        try:
            embedder = load_embedder(model, download=False)
        except NotDownloaded:
            say(f"Fetching the embedding model {model} from the hub.", err=True)
            embedder = load_embedder(model)
    except SaysoError as problem:
        say(f"The embedding model is not available: {problem}. Recall will use keywords only.", err=True)
        return 0
    from sayso.assistant.memory import vectors

    with memory.reading() as db:
        rows = vectors.lacking(db, embedder.id)
    with _bar("Embedding", len(rows)) as advance:
        vectors.fill(memory, embedder, rows, advance)
    return len(rows)


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, disable=not (total and console.is_terminal)) as progress:
        yield partial(progress.advance, progress.add_task(label, total=total))
