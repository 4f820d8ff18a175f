"""The web console: its files, signing in, and what its pages read. It acts through the API's own routes."""
