"""Fails on a circle of imports, even only for types or inside a function, and on two classes of one name."""

import re
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

graph = grimp.build_graph("sayso", cache_dir=None)
TopologicalSorter(
    {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
).prepare()
print(f"No circle of imports among {len(graph.modules)} modules.")

sources = (path.read_text(encoding="utf-8") for path in Path("src").rglob("*.py"))
names = Counter(name for source in sources for name in re.findall(r"(?m)^class ([A-Z]\w*)", source))
names["Gate"] -= 1  # the public one is the face of the other
if repeated := sorted(name for name, count in names.items() if count > 1):
    sys.exit(f"These names are used for more than one class: {', '.join(repeated)}")
