# Build from the repository's root: docker build -f infra/Dockerfile -t tabsra .
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core fonts-noto-core \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE infra/constraints.txt /src/
COPY tabsra /src/tabsra
COPY templates /src/templates
COPY expectations /src/expectations
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[postgres]' && rm -rf /src

RUN useradd --create-home --uid 1000 tabsra
USER tabsra
WORKDIR /projects

# tabsra sets these for itself; Prefect's own server and worker commands need them too.
ENV DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS=false \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/tabsra/ui

CMD ["tabsra", "--help"]
