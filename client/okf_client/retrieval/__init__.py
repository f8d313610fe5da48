"""Ranks documents for a query."""
