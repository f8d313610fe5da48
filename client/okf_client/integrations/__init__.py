"""LangChain, MCP and A2A. Each module needs the extra of its name."""
