import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import peers

import sayso

SERVER = """
import asyncio, json
from sayso.annotations import presets
from sayso.testing import assert_annotations
{imports}

server = Server("shapes")
for name in presets.__all__:
    @server.tool(name=name, annotations=getattr(presets, name))
    def tool() -> str:
        return ""

async def main():
    async with Client(server) as client:
        listed = await client.list_tools()
    tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in getattr(listed, "tools", listed)]
    print(json.dumps({{tool["name"]: tool["annotations"] for tool in tools}}))

asyncio.run(main())
assert_annotations(server, {{name: getattr(presets, name) for name in presets.__all__}})
try:
    assert_annotations(server)
except AssertionError as error:
    print(json.dumps([line.split(":")[0].strip() for line in str(error).splitlines()[1:]]))
"""


@pytest.mark.parametrize("library", ["sdk", "fastmcp"])
@pytest.mark.slow
def test_presets_reach_the_client_and_the_assertion_reads_them(library, scratch_home):
    if library == "sdk":
        python, imports = sys.executable, "from mcp import Client; from mcp.server import MCPServer as Server"
    else:
        python, imports = peers.python_program("fastmcp"), "from fastmcp import Client, FastMCP as Server"
    env = peers.bare_env(scratch_home, PYTHONPATH=str(Path(sayso.__file__).parent.parent))
    output = subprocess.check_output([python, "-c", SERVER.format(imports=imports)], env=env, text=True)
    hints, failing = map(json.loads, output.splitlines())
    writes = {"readOnlyHint": False, "destructiveHint": True}
    assert hints == {
        "READ": {"readOnlyHint": True, "openWorldHint": False},
        "READ_OPEN_WORLD": {"readOnlyHint": True, "openWorldHint": True},
        "UPSERT": {**writes, "idempotentHint": True, "openWorldHint": False},
        "ACTION": {**writes, "idempotentHint": False, "openWorldHint": True},
    }
    assert sorted(failing) == ["ACTION", "READ_OPEN_WORLD", "UPSERT"]


def test_importing_them_loads_no_server_library():
    script = "import sys, sayso.annotations.presets, sayso.testing; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"mcp", "mcp_types", "fastmcp", "pydantic", "pytest"} & set(loaded)
