"""What the syncer and the client must agree on. Nothing here uses the network."""
