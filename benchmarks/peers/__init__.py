"""The same handoff under other orchestrators. Only the orchestration is theirs."""
