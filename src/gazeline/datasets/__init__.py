"""One reader for each dataset, and the split of its people into folds."""
