"""The HTTP interface: routes, credentials and the console."""
