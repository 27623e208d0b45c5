"""Record a person who looks at targets, with a page in their browser."""
