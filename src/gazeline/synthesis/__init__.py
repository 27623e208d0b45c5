"""Synthetic eyes: gazeline's renderer, the demo's people, and a reader for UnityEyes."""
