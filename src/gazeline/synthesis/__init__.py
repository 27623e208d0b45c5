"""Synthetic eyes: two renderers, the demo's people, and a reader for UnityEyes."""
