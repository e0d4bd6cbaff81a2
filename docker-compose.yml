# The production shape. There are no default secrets:
#   uv run --no-dev relayport secrets > .env
#   echo RELAYPORT_PUBLIC_URL=https://connect.example.com >> .env
#   echo RELAYPORT_TRUSTED_PROXIES=1 >> .env    # if your proxy sets X-Forwarded-For
#   docker compose up --build --detach
name: relayport

x-relayport: &relayport
  build: .
  init: true
  restart: unless-stopped
  # Longer than a call may take, so that calls in flight finish.
  stop_grace_period: 35s
  env_file:
    - path: .env
      required: false
  environment:
    SECRET_KEY: ${SECRET_KEY:?run relayport secrets > .env}
    RELAYPORT_ENCRYPTION_KEYS: ${RELAYPORT_ENCRYPTION_KEYS:?run relayport secrets > .env}
    RELAYPORT_AUDIT_KEY: ${RELAYPORT_AUDIT_KEY:?run relayport secrets > .env}
    RELAYPORT_PUBLIC_URL: ${RELAYPORT_PUBLIC_URL:?add the address that tenants call to .env}
    DATABASE_URL: postgres://relayport:${POSTGRES_PASSWORD:?run relayport secrets > .env}@postgres/relayport
    REDIS_URL: redis://:${REDIS_PASSWORD:?run relayport secrets > .env}@redis/0
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    # A failed statement would be logged with its values, which may be secrets.
    command: postgres -c max_connections=200 -c jit=off -c log_min_messages=log
    shm_size: 256mb
    environment:
      POSTGRES_USER: relayport
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run relayport secrets > .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the image's first-run server listens only on its socket.
      test: pg_isready --host 127.0.0.1 --username relayport
      interval: 5s
      retries: 12

  # No volume: Postgres holds all state.
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run relayport secrets > .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run relayport secrets > .env}
    healthcheck:
      test: redis-cli ping | grep PONG
      interval: 5s
      retries: 12

  migrate:
    <<: *relayport
    command: relayport migrate --no-input
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *relayport
    command: relayport serve --host 0.0.0.0
    # For a TLS proxy on this machine.
    ports:
      - 127.0.0.1:8787:8787
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/readyz', timeout=5)"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *relayport
    command: relayport worker

  sweeper:
    <<: *relayport
    command: relayport sweeper

volumes:
  postgres:
