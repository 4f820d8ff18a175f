"""`handoff mcp`: one agent's handoff tools, for any framework that speaks the Model Context Protocol."""
