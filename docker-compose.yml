# Needs POSTGRES_PASSWORD and REDIS_PASSWORD (letters and digits) in a .env file beside this one.
# Any TAILCAST_ setting in that file reaches the API and the workers. See docs/operations.md.

x-tailcast: &tailcast
  build: .
  init: true
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  environment:
    # In .env it moves the port on this machine, not the one in the container.
    TAILCAST_PORT: "8000"
    TAILCAST_DATABASE_URL: postgresql://tailcast:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}@postgres:5432/tailcast
    TAILCAST_BROKER_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}@redis:6379/0
  volumes:
    - kernels:/cache
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  api:
    <<: *tailcast
    command: ["tailcast", "serve", "--host", "0.0.0.0"]
    ports:
      - "127.0.0.1:${TAILCAST_PORT:-8000}:8000"

  worker:
    <<: *tailcast
    command: ["tailcast", "worker", "--concurrency", "1"]
    stop_grace_period: 1m
    # The image's check asks the API; /readyz reports on the workers.
    healthcheck:
      disable: true

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tailcast
      POSTGRES_DB: tailcast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "tailcast"]
      interval: 5s
      retries: 20

  # Redis keeps nothing: the jobs table is the truth, and lost messages are sent again.
  redis:
    image: redis:7
    restart: unless-stopped
    command: ["redis-server", "--save", "", "--requirepass", "${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 5s
      retries: 20

volumes:
  postgres:
  kernels:
