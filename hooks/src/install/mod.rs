//! Registers the hooks and the MCP server with each agent, and undoes it.
