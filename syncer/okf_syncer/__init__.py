"""Serves snapshots of knowledge bundles kept in GitLab."""
