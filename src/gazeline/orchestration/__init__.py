"""The only code that touches DVC, Prefect and Ray, and the lock that a run holds."""

import os

# These tools report usage unless the variables are set before they are imported.
os.environ.update(
    DO_NOT_TRACK="1",
    DVC_NO_ANALYTICS="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    RAY_USAGE_STATS_ENABLED="0",
)
