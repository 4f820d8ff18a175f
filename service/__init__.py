"""Settings, wiring, the processes and the embedded servers."""
