# PostgreSQL, the Prefect server, the inventory, one worker and the decision service. See docs/deployment.md.
name: tabsra

x-image: &image
  image: tabsra
  build: {context: .., dockerfile: infra/Dockerfile}
  restart: unless-stopped

x-client: &client
  <<: *image
  volumes: ["${PROJECTS:?the folder that holds project.yaml}:/projects"]
  environment:
    PREFECT_API_URL: http://server:4200/api
    PREFECT_API_AUTH_STRING: "tabsra:${TABSRA_PASSWORD:?choose one}"
    TABSRA_PASSWORD: "${TABSRA_PASSWORD:?choose one}"
    TABSRA_REGISTRY: "postgresql://tabsra:${POSTGRES_PASSWORD:?choose one}@postgres:5432/tabsra"

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: tabsra
      POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?choose one}"
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tabsra]
      interval: 3s
      retries: 20

  server:
    <<: *image
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: "postgresql+asyncpg://tabsra:${POSTGRES_PASSWORD:?choose one}@postgres:5432/tabsra"
      PREFECT_SERVER_API_AUTH_STRING: "tabsra:${TABSRA_PASSWORD:?choose one}"
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED: "true"
      PREFECT_SERVER_UI_API_URL: /api
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 30

  inventory:
    <<: *client
    command: [tabsra, serve, project.yaml, --pool, tabsra, --host, 0.0.0.0, --inventory-port, "4300"]
    ports: ["127.0.0.1:4300:4300"]
    depends_on:
      server: {condition: service_healthy}

  worker:
    <<: *client
    command: [prefect, worker, start, --pool, tabsra, --type, process, --limit, "2"]
    depends_on:
      server: {condition: service_healthy}

  api:
    <<: *client
    command: [tabsra, api, project.yaml, --host, 0.0.0.0, --port, "4400"]
    environment:
      TABSRA_API_KEY: "${TABSRA_API_KEY:?choose one}"
      TABSRA_REGISTRY: "postgresql://tabsra:${POSTGRES_PASSWORD:?choose one}@postgres:5432/tabsra"
    ports: ["127.0.0.1:4400:4400"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4400/health')"]
      interval: 10s

volumes:
  postgres:
