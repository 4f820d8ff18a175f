# See docs/deployment.md. First: sh deploy/make-env.sh
name: handoff

x-handoff: &handoff
  # Built here. No registry has it.
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Handoff takes up to 10 s to finish what is in flight.
  stop_grace_period: 20s
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes:
    - repositories:/var/lib/handoff/repositories
    - backups:/var/lib/handoff/backups
    - type: bind
      source: ${PIPELINE_FILE:-./domain/default_pipeline.toml}
      target: /etc/handoff/pipeline.toml
      read_only: true
  # Every Handoff process must have the same settings. One with no value here comes from .env, if it is there.
  environment:
    HANDOFF_DATABASE_URL: postgresql://handoff:${HANDOFF_DB_PASSWORD:?run sh deploy/make-env.sh}@postgres:5432/handoff
    HANDOFF_TEMPORAL_ADDRESS: temporal:7233
    HANDOFF_TEMPORAL_NAMESPACE: &namespace default
    HANDOFF_PORT: 8400
    HANDOFF_METRICS_PORT: 9400
    HANDOFF_REPOS_DIR: /var/lib/handoff/repositories
    HANDOFF_PIPELINE: /etc/handoff/pipeline.toml
    HANDOFF_ENGINE_URL: ${HANDOFF_ENGINE_URL:?set it in .env to the address of your engine}
    HANDOFF_SERVICE_TOKEN: ${HANDOFF_SERVICE_TOKEN:?run sh deploy/make-env.sh}
    HANDOFF_SIGNAL_SECRET: ${HANDOFF_SIGNAL_SECRET:?run sh deploy/make-env.sh}
    HANDOFF_URL: ${HANDOFF_URL:-http://127.0.0.1:8400}
    HANDOFF_TEMPORAL_UI_URL: &ui-url ${HANDOFF_TEMPORAL_UI_URL:-http://127.0.0.1:${TEMPORAL_UI_PORT:-8233}}
    HANDOFF_ADMINS:
    HANDOFF_ADOPT_DIR:
    HANDOFF_CORS_ORIGINS:
    HANDOFF_DATABASE_CONNECTIONS:
    HANDOFF_ENGINE_TIMEOUT_SECONDS:
    HANDOFF_ENGINE_TOKEN:
    HANDOFF_JWKS_ALGORITHM:
    HANDOFF_JWKS_URL:
    HANDOFF_LOGIN_SECRET:
    HANDOFF_JWT_AUDIENCE:
    HANDOFF_JWT_ISSUER:
    HANDOFF_JWT_SECRET:
    HANDOFF_LOG_LEVEL:
    HANDOFF_PROVISIONING_WAIT_SECONDS:
    HANDOFF_RETENTION_DAYS:
    HANDOFF_SERVICE_TOKEN_ALSO_ACCEPTED:
    HANDOFF_SERVICE_TOKEN_HEADER:
    HANDOFF_WEBHOOK_SECRET:
    HANDOFF_WEBHOOK_TIMEOUT_SECONDS:
    HANDOFF_WEBHOOK_URL:

x-probe: &probe |
  import http.client, os, sys
  connection = http.client.HTTPConnection("127.0.0.1", int(os.environ[sys.argv[1]]), timeout=8)
  connection.request("GET", sys.argv[2])
  sys.exit(connection.getresponse().status != 200)

x-checked: &checked
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 60s

x-temporal-job: &temporal-job
  image: temporalio/admin-tools:1.31.2
  entrypoint: [/bin/sh]
  volumes: ["./deploy:/deploy:ro"]

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    # Temporal's pools can take 120 connections, and each Handoff process takes 9.
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run sh deploy/make-env.sh}
      HANDOFF_DB_PASSWORD: ${HANDOFF_DB_PASSWORD:?run sh deploy/make-env.sh}
      TEMPORAL_DB_PASSWORD: &temporal-password ${TEMPORAL_DB_PASSWORD:?run sh deploy/make-env.sh}
    volumes:
      - postgres:/var/lib/postgresql
      - ./deploy/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *checked
      # Over TCP: the first start runs its script on a temporary server that has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]

  temporal-schema:
    <<: *temporal-job
    command: [/deploy/temporal-schema.sh]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: 5432
      SQL_USER: temporal
      SQL_PASSWORD: *temporal-password
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.2
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *temporal-password
      BIND_ON_IP: 0.0.0.0
      # Fixed at the first start.
      NUM_HISTORY_SHARDS: 16
      DYNAMIC_CONFIG_FILE_PATH: /deploy/temporal-dynamic-config.yaml
    volumes: ["./deploy:/deploy:ro"]
    ports: ["127.0.0.1:${TEMPORAL_PORT:-7233}:7233"]
    healthcheck:
      <<: *checked
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
    depends_on:
      temporal-schema: {condition: service_completed_successfully}

  temporal-namespace:
    <<: *temporal-job
    command: [/deploy/temporal-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: *namespace
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: *namespace
      TEMPORAL_CORS_ORIGINS: http://127.0.0.1:${TEMPORAL_UI_PORT:-8233}
      # It is served over plain HTTP, on loopback.
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
      # The UI takes orders from any web page, and on Linux a page can reach a container that publishes
      # nothing. Browsers refuse to connect to this port.
      TEMPORAL_UI_PORT: 6666
    healthcheck:
      <<: *checked
      test: [CMD, nc, -z, 127.0.0.1, "6666"]
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui-guard:
    <<: *handoff
    command: [guard-temporal-ui, temporal-ui, "6666"]
    restart: unless-stopped
    # It needs no secret and no data.
    environment:
      HANDOFF_PORT: 8233
      HANDOFF_TEMPORAL_UI_URL: *ui-url
    volumes: []
    ports: ["127.0.0.1:${TEMPORAL_UI_PORT:-8233}:8233"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, *probe, HANDOFF_PORT, /]
    depends_on:
      temporal-ui: {condition: service_healthy}

  migrate:
    <<: *handoff
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}
      temporal-namespace: {condition: service_completed_successfully}

  api:
    <<: *handoff
    command: [api]
    restart: unless-stopped
    ports: ["127.0.0.1:${API_PORT:-8400}:8400"]
    healthcheck:
      <<: *checked
      # Not /readyz, which fails while Temporal is down although the API still takes decisions.
      test: [CMD, python, -c, *probe, HANDOFF_PORT, /healthz]
    depends_on:
      migrate: {condition: service_completed_successfully}

  worker:
    <<: *handoff
    command: [worker]
    # The URLs that the pipeline's [[notify]] sections name. Only a worker sends to them.
    env_file: [{path: notify.env, required: false}]
    restart: unless-stopped
    healthcheck:
      <<: *checked
      # A worker opens this port once it has reached Temporal.
      test: [CMD, python, -c, *probe, HANDOFF_METRICS_PORT, /metrics]
    depends_on:
      migrate: {condition: service_completed_successfully}

volumes:
  postgres:
  repositories:
  backups:
