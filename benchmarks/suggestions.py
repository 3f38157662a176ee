"""How well suggestions of read-only agree with the hints that servers' makers wrote.

python benchmarks/suggestions.py [--misses] [FOLDER]

FOLDER holds saved tools/list results; the default is tests/data/catalogs. Annotations are stripped before
suggesting. A tool counts if its maker states readOnlyHint or marks it destructive.
"""

import argparse
import json
from pathlib import Path

from sayso.authoring.hints.lint import lint


def judged(path):
    """For each tool that counts: its name, whether its maker says read-only, and whether sayso does."""
    tools = json.loads(path.read_text(encoding="utf-8"))["tools"]
    stripped = [{key: value for key, value in tool.items() if key != "annotations"} for tool in tools]
    for tool, report in zip(tools, lint(stripped), strict=True):
        hints = tool.get("annotations") or {}
        if "readOnlyHint" in hints or hints.get("destructiveHint"):
            suggested = bool(report.suggestion and report.suggestion.hints["readOnlyHint"])
            yield f"{path.stem}: {tool['name']}", hints.get("readOnlyHint") is True, suggested


def share(part, whole):
    return f"{part / whole:.1%} ({part} of {whole})" if whole else "undefined"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(__file__).parent.parent / "tests/data/catalogs"
    )
    parser.add_argument("--misses", action="store_true", help="name each disagreement")
    options = parser.parse_args()
    rows = [row for path in sorted(options.folder.glob("*.json")) for row in judged(path)]
    if not rows:
        parser.error(f"no annotated tools in {options.folder}")
    agreed = sum(stated and suggested for _, stated, suggested in rows)
    print(f"tools      {len(rows)}")
    print(f"precision  {share(agreed, sum(suggested for _, _, suggested in rows))}")
    print(f"recall     {share(agreed, sum(stated for _, stated, _ in rows))}")
    for name, stated, suggested in rows:
        if options.misses and stated != suggested:
            print(f"{'missed' if stated else 'wrong '}     {name}")


if __name__ == "__main__":
    main()
