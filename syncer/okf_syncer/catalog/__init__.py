"""What is accepted from an upstream, and the answers that are made from it."""
