"""Fails if modules import each other in a circle, even only for types or inside a function."""

from graphlib import TopologicalSorter

import grimp

graph = grimp.build_graph("sayso", cache_dir=None)
TopologicalSorter(
    {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
).prepare()
print(f"No circle of imports among {len(graph.modules)} modules.")
