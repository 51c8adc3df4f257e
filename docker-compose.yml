# docker compose up -d --wait        nginx, two seckill-svc, order-svc and the three servers
# docker compose run --rm cli ...    any seckill command; `secrets` shows the generated secrets
# --profile demo, --profile monitoring
#
# Settings go in a file named .env beside this one: see docs/operations.md. Needs Compose 2.24 or later.

x-daemon: &daemon
  restart: unless-stopped
  logging:
    driver: local

x-health: &health
  interval: 3s
  timeout: 5s
  retries: 5
  start_period: 3m

x-image: &image
  image: ${SECKILL_IMAGE:-seckill:local}
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-passwords: &passwords
  POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
  REDIS_PASSWORD: ${REDIS_PASSWORD:-}
  RABBITMQ_PASSWORD: ${RABBITMQ_PASSWORD:-}

x-program: &program
  <<: *image
  entrypoint: [with-secrets]
  env_file:
    - { path: .env, required: false }
  volumes:
    - app-secrets:/secrets/app:ro
    - postgres-secret:/secrets/postgres:ro
    - redis-secret:/secrets/redis:ro
    - rabbitmq-secret:/secrets/rabbitmq:ro

x-after-secrets: &after-secrets
  secrets: { condition: service_completed_successfully }

x-service: &service
  <<: [*program, *daemon]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
    rabbitmq: { condition: service_healthy }
  healthcheck:
    <<: *health
    test: [CMD, is-ready]
  # Longer than a service takes to answer what it has accepted.
  stop_grace_period: 30s
  sysctls:
    net.core.somaxconn: 65535

x-service-environment: &service-environment
  <<: *passwords
  # Only nginx can reach the services, and it overwrites X-Forwarded-For.
  SECKILL_TRUSTED_PROXIES: 0.0.0.0/0

x-server: &server
  <<: *daemon
  entrypoint: [bash, /start-server]
  depends_on: *after-secrets
  stop_grace_period: 1m

x-client-environment: &client-environment
  <<: *passwords
  SECKILL_URL: http://nginx:8080
  SECKILL_ADMIN_URL: http://nginx:8081

services:
  nginx:
    <<: *daemon
    image: ${NGINX_IMAGE:-nginx:1.30}
    entrypoint: [sh, /etc/nginx/seckill/start.sh]
    environment:
      NGINX_ADDRESS_RATE: ${NGINX_ADDRESS_RATE:-0}
      NGINX_ADDRESS_BURST: ${NGINX_ADDRESS_BURST:-200}
      NGINX_TRUSTED_PROXIES: ${NGINX_TRUSTED_PROXIES:-}
    ports:
      - ${PUBLIC_PORT:-8080}:8080
      - 127.0.0.1:${ADMIN_PORT:-8081}:8081
    volumes:
      - ./deploy/nginx:/etc/nginx/seckill:ro
    tmpfs: [/var/cache/nginx]
    sysctls:
      net.core.somaxconn: 65535
      net.ipv4.ip_local_port_range: 10240 65535
    depends_on:
      seckill-svc: { condition: service_healthy }
      order-svc: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8082/healthz"]

  seckill-svc:
    <<: *service
    command: [seckill-svc]
    environment:
      <<: *service-environment
      SECKILL_LISTEN: 0.0.0.0:8080
    deploy:
      replicas: ${SECKILL_SVC_REPLICAS:-2}

  order-svc:
    <<: *service
    command: [order-svc]
    environment:
      <<: *service-environment
      # Its own port, since Docker may give it the address of a seckill-svc that nginx still knows.
      SECKILL_LISTEN: 0.0.0.0:8081
    deploy:
      replicas: ${ORDER_SVC_REPLICAS:-1}

  postgres:
    <<: *server
    image: ${POSTGRES_IMAGE:-postgres:18}
    command: [postgres, -c, max_connections=500, -c, shared_buffers=512MB, -c, max_wal_size=4GB]
    environment:
      POSTGRES_USER: seckill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    shm_size: 256mb
    volumes:
      - ./deploy/start-server:/start-server:ro
      - postgres-secret:/secrets/postgres:ro
      - postgres:/var/lib/postgresql
    healthcheck:
      <<: *health
      # Over TCP, on which the temporary server of the first start does not listen.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=seckill]

  redis:
    <<: *server
    image: ${REDIS_IMAGE:-redis:8}
    command: [redis-server, --appendonly, "yes", --save, ""]
    environment:
      REDIS_PASSWORD: ${REDIS_PASSWORD:-}
    volumes:
      - ./deploy/start-server:/start-server:ro
      - redis-secret:/secrets/redis:ro
      - redis:/data
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "redis-cli ping 2>&1 | grep -q NOAUTH"]

  rabbitmq:
    <<: *server
    image: ${RABBITMQ_IMAGE:-rabbitmq:4.2}
    command: [rabbitmq-server]
    # Its data is filed under this name.
    hostname: rabbitmq
    environment:
      RABBITMQ_PASSWORD: ${RABBITMQ_PASSWORD:-}
    volumes:
      - ./deploy/start-server:/start-server:ro
      - rabbitmq-secret:/secrets/rabbitmq:ro
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      <<: *health
      # The port opens last. rabbitmq-diagnostics would start an Erlang machine for every check.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]

  # Runs once on every start. It also builds the image that the others share.
  secrets:
    <<: *image
    build:
      context: .
      args: [RUST_IMAGE, BASE_IMAGE]
    command: [make-secrets]
    network_mode: none
    volumes:
      - app-secrets:/secrets/app
      - postgres-secret:/secrets/postgres
      - redis-secret:/secrets/redis
      - rabbitmq-secret:/secrets/rabbitmq
      - grafana-secret:/secrets/grafana

  cli:
    <<: *program
    profiles: [cli]
    entrypoint: [with-secrets, seckill]
    command: [--help]
    environment: *client-environment
    depends_on: *after-secrets
    # So that Ctrl-C reaches a command that handles no signals.
    init: true
    working_dir: /checkout
    volumes:
      - .:/checkout:ro
      - app-secrets:/secrets/app:ro
      - postgres-secret:/secrets/postgres:ro
      - redis-secret:/secrets/redis:ro
      - rabbitmq-secret:/secrets/rabbitmq:ro
      - grafana-secret:/secrets/grafana:ro

  # Whoever reaches it can buy and pay for free, so it is for this machine alone.
  demo:
    <<: [*program, *daemon]
    profiles: [demo]
    command: [seckill, demo, --listen, "0.0.0.0:8090"]
    environment:
      <<: *client-environment
      SECKILL_LISTEN: 0.0.0.0:8090
    ports:
      - 127.0.0.1:${DEMO_PORT:-8090}:8090
    depends_on:
      nginx: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, is-ready, /healthz]

  prometheus:
    <<: *daemon
    profiles: [monitoring]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *health
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", "1"]

  # It keeps no data: the dashboard comes from deploy/grafana.
  grafana:
    <<: *server
    profiles: [monitoring]
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    command: [grafana]
    environment:
      GRAFANA_PASSWORD: ${GRAFANA_PASSWORD:-}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/seckill.json
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - ./deploy/start-server:/start-server:ro
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-secret:/secrets/grafana:ro
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/3000"]

volumes:
  postgres:
  redis:
  rabbitmq:
  prometheus:
  app-secrets:
  postgres-secret:
  redis-secret:
  rabbitmq-secret:
  grafana-secret:
