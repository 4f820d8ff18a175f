"""The demo. It tells the built-in pipeline's story, so it alone knows those agents by name."""
