"""A regular package, so that a stray `tests` from a development dependency cannot hide it."""
