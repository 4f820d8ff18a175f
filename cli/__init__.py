"""Arguments and printing. The terminal and MCP commands are clients of the HTTP API."""
