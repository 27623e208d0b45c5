"""Care of a workspace's past, which needs both DVC and MLflow."""
