"""Angles, cameras, the eyeball model, patches and screens. See docs/conventions.md."""
