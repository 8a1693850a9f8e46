"""The Prefect flows: `run` trains, `monitor` watches, and `operations` scores and decides.

Prefect reads its settings when it is imported, so the switches that keep it from phoning
home are set here, before any module of this package imports it. Child processes inherit them.
"""

import os

os.environ.update(
    DO_NOT_TRACK="1",
    GX_ANALYTICS_ENABLED="false",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS="false",
)
# Prefect's own fallback server is open to every user and web page; `server.connected` is not.
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_ENABLED", "false")
