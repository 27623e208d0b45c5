"""Angles, the eyeball model, the eye patch and the screen. See docs/conventions.md."""
