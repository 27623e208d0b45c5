"""The eye renderer, and the synthetic eyes and people made with it."""
