"""Checks for the people who write the knowledge: `lint` and `eval`."""
