"""One feature's curve: its axis, its band, and what is read from it."""
