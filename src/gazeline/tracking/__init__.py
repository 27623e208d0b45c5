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
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
# By default, it calls a stopped server for minutes. Prefect retries the whole stage.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
