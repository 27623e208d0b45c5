"""The sample store: patches on disk, with an index of their labels."""
