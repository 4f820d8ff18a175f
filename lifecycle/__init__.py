"""One short function for each command: lock, load, apply a rule of `domain.lifecycle`, save."""
