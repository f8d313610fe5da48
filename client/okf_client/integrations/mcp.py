"""The knowledge tool as an MCP server."""

from importlib.metadata import version
from typing import Annotated

from okf_client.delivery.tool import QUERY_DESCRIPTION, TOOL_DESCRIPTION, TOOL_NAME, KnowledgeTool
from okf_client.knowledge import Knowledge
from okf_schemas.errors import MissingExtraError

try:
    from mcp.server import MCPServer
    from mcp.types import ToolAnnotations
    from pydantic import Field
except ImportError as error:
    raise MissingExtraError("The MCP server", "mcp") from error


def create_server(knowledge: Knowledge) -> MCPServer:
    """A server to run on any of the SDK's transports, or to add more tools to."""
    server = MCPServer("okf-sync", version=version("okf-sync"), log_level="WARNING")
    tool = KnowledgeTool(knowledge)

    @server.tool(
        TOOL_NAME,
        title="Search team knowledge",
        description=TOOL_DESCRIPTION,
        annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False),
        structured_output=False,
    )
    async def retrieve(query: Annotated[str, Field(description=QUERY_DESCRIPTION)]) -> str:
        return await tool.ahandle({"query": query})

    return server


def serve(knowledge: Knowledge) -> None:
    """Answer over stdio until the client closes it."""
    create_server(knowledge).run("stdio")
