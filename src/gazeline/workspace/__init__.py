"""What users do with a workspace: make it, run it, schedule it and upgrade it."""
