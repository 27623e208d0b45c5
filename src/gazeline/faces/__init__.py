"""This package finds faces, follows them through a video and estimates their pose."""
