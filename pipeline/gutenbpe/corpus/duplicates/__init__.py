"""Finding and dropping copies."""
