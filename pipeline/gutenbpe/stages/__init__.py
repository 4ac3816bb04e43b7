"""The DVC stages and the workspace that they run in."""
