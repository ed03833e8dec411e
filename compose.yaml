# Needs STEPWELL_SECRET_KEY and POSTGRES_PASSWORD, in the shell or in a file named .env. See docs/operating.md.
x-stepwell: &stepwell
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 45s # longer than --stop-timeout
  environment:
    STEPWELL_DATABASE_URL: postgresql://stepwell@postgres/stepwell
    PGPASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}
    STEPWELL_SECRET_KEY: ${STEPWELL_SECRET_KEY:?make one with openssl rand -hex 32}
    STEPWELL_BASE_URL: ${STEPWELL_BASE_URL:-http://127.0.0.1:8288}
    STEPWELL_TRUSTED_PROXY: ${STEPWELL_TRUSTED_PROXY:-} # a proxy on the host comes from the network's gateway
  depends_on: [postgres]

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=200, -c, shared_buffers=256MB, -c, jit=off]
    restart: unless-stopped
    shm_size: 512m
    environment:
      POSTGRES_USER: stepwell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}
    volumes: [postgres:/var/lib/postgresql/data]

  web:
    <<: *stepwell
    command: [start, --role, web]
    ports: ["127.0.0.1:8288:8288"] # put a TLS proxy in front before opening it wider

  engine:
    <<: *stepwell
    command: [start, --role, engine]
    depends_on: [web] # so that it stops first

  worker:
    <<: *stepwell
    command: [start, --role, worker]

volumes:
  postgres:
