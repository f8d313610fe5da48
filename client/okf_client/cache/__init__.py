"""Holds a snapshot, refreshes it politely, and falls back to the last good one."""
