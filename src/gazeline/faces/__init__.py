"""Finding and following faces, their landmarks and their pose."""
