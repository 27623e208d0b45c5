collect_ignore = ["write_with_release.py"]  # its imports are the release's, not today's
