"""What the console's pages read: a few queries each, bounded however large the project is."""
