"""Remove each person's own bias without their labels: VM, SC, PT and the default method."""
