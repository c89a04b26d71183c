# Needs Docker Compose 2.24 or newer.
# Start:         docker compose up --build --detach --wait
# Read the key:  docker compose exec api cat /secrets/api_key
# More workers:  docker compose up --detach --scale worker=4
name: ensembled

x-ensembled: &ensembled
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Settings of your own, such as limits, go in this file, one NAME=VALUE a line.
  env_file:
    - { path: ensembled.env, required: false }
  environment: &environment
    ENSEMBLED_DATABASE_URL: postgresql://ensembled@postgres:5432/ensembled
    ENSEMBLED_DATABASE_PASSWORD_FILE: /secrets/database_password
    ENSEMBLED_SCHEDULER: scheduler:8786
    ENSEMBLED_TLS_DIR: /secrets
  volumes:
    - secrets:/secrets:ro
    - kernels:/kernels
  depends_on:
    postgres: { condition: service_healthy }
    scheduler: { condition: service_healthy }

services:
  # Makes the key, the database's password and the certificates at the first start, and keeps them.
  secrets:
    build: .
    command: [certificates, /secrets, --with-secrets]
    volumes: ["secrets:/secrets"]
    network_mode: none
    healthcheck: { disable: true }

  postgres:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: ensembled
      POSTGRES_DB: ensembled
      POSTGRES_PASSWORD_FILE: /secrets/database_password
    command: [postgres, -c, max_connections=300]
    volumes:
      - secrets:/secrets:ro
      - database:/var/lib/postgresql/data
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      # Over TCP, because the server that first sets the database up listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, ensembled]
      interval: 3s
      start_period: 1m

  scheduler:
    <<: *ensembled
    command: [scheduler, --host, 0.0.0.0, --port, "8786"]
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck: &cluster-check
      test: [CMD, ensembled, cluster]
      interval: 20s
      timeout: 20s
      start_period: 5m

  worker:
    <<: *ensembled
    command: [worker]
    healthcheck:
      <<: *cluster-check
      test: [CMD, ensembled, cluster, --here]

  api:
    <<: *ensembled
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      ENSEMBLED_API_KEY_FILE: /secrets/api_key
    ports:
      - "${ENSEMBLED_BIND:-127.0.0.1}:${ENSEMBLED_PORT:-8000}:8000"

volumes:
  database:
  kernels:
  secrets:
