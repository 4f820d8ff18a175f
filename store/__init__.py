"""The tables, and the transactions that change state and log its event together."""
