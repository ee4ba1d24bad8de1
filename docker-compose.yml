# docker compose up --scale worker=4
# The first start prints an API key, once: docker compose logs api

x-truerisk: &truerisk
  build: .
  init: true
  restart: unless-stopped
  # Longer than TRUERISK_DRAIN_SECONDS, so that work in hand is finished or given back.
  stop_grace_period: 30s
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]
  environment:
    TRUERISK_DATABASE_URL: postgresql://truerisk:${POSTGRES_PASSWORD:-truerisk}@db:5432/truerisk
    # Compute processes in each container; empty means its usable cores.
    TRUERISK_WORKERS: ${TRUERISK_WORKERS:-}
  depends_on:
    db:
      condition: service_healthy

services:
  api:
    <<: *truerisk
    command: [truerisk, serve, --host, 0.0.0.0, --port, "8000", --first-key]
    ports: ["${TRUERISK_BIND:-127.0.0.1}:${TRUERISK_PORT:-8000}:8000"]
    networks: [default, database]
    healthcheck:
      test: [CMD, truerisk, health, --url, "http://127.0.0.1:8000"]
      interval: 10s
      timeout: 10s
      start_period: 60s

  worker:
    <<: *truerisk
    command: [truerisk, worker]
    networks: [database]
    healthcheck:
      test: [CMD, truerisk, health]
      interval: 30s
      timeout: 10s
      start_period: 60s

  db:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: truerisk
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-truerisk}
      POSTGRES_DB: truerisk
    networks: [database]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, truerisk]
      interval: 2s
      timeout: 5s
      retries: 30

networks:
  database:
    internal: true

volumes:
  database:
