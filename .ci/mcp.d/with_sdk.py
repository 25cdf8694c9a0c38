"""The official SDK's client uses every tool, after the old handshake and after the new discovery."""

import asyncio
import sys
from pathlib import Path

from shop import BACKSTORY, CALLS, DESCRIBED, Shop, shop

import mcp


async def use_every_tool(place: Shop, mode: str) -> None:
    server = mcp.StdioServerParameters(command=BACKSTORY, args=["mcp"], cwd=place.project, env=place.env)
    async with mcp.Client(server, mode=mode, read_timeout_seconds=60) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == [name for name, _, _ in CALLS]
        for name, arguments, expected in CALLS:
            result = await client.call_tool(name, arguments)
            assert not result.is_error and expected in result.model_dump()["content"][0]["text"], (name, result)
        wrong = await client.call_tool("why", {"file": "shop/buy.py"})
        assert wrong.is_error and "why takes target" in wrong.model_dump()["content"][0]["text"], wrong
        description = (await client.list_tools()).tools[-1].description or ""
        assert all(text in description for text in DESCRIBED), description
        print(f"the SDK used {len(CALLS)} tools with protocol {client.protocol_version}")


for connect_mode in ("legacy", "auto"):
    with shop(Path(sys.argv[1]) / connect_mode) as made:
        asyncio.run(use_every_tool(made, connect_mode))
