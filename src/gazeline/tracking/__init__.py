"""The only code that touches MLflow."""

import os

# MLflow reads these on import. Without them it reports usage and fetches a model catalogue.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    DO_NOT_TRACK="1",
    MLFLOW_MODEL_CATALOG_URI="",
    MLFLOW_DISABLE_AGENT_HINT="true",
)
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
