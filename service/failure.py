class Failure(Exception):
    """Ends a command with one line that says what is wrong and, where it can, what to do."""
