"""Background work, and one implementation behind each pair of sync and async methods."""
