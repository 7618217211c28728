# docker compose up --scale actor=4        docs/cluster.md is the manual.
services:
  head:
    extends: { file: deploy/base.yml, service: node }
    command: make-secrets ngu head head:6379 --state-dir /home/ngu/head --dashboard-host 0.0.0.0
    environment:
      RAY_AUTH_TOKEN_PATH: /secrets/ray-token
      RAY_PROMETHEUS_HOST: http://prometheus:9090
      RAY_GRAFANA_HOST: http://grafana:3000
      RAY_GRAFANA_IFRAME_HOST: http://127.0.0.1:${NGU_GRAFANA_PORT:-3000}
    ports: ["127.0.0.1:${NGU_DASHBOARD_PORT:-8265}:8265"]
    volumes: ["secrets:/secrets"]
    cpu_shares: 8192 # it is nearly idle, but Ray gives up on a node that starts slowly beside a busy run
    healthcheck:
      test: [CMD, python, -Sc, "import http.client as h; c = h.HTTPConnection('127.0.0.1:8265'); c.request('GET', '/api/gcs_healthz'); assert c.getresponse().status == 200"]
      interval: 5s
      timeout: 10s
      start_period: 120s

  redis:
    image: redis:7.4.5-bookworm
    command: redis-server /secrets/redis.conf --port 6380
    user: "1000"
    init: true
    restart: unless-stopped
    volumes: ["secrets:/secrets:ro"]
    depends_on:
      head: { condition: service_healthy }
    healthcheck:
      test: REDISCLI_AUTH=$$(cat /secrets/redis-password) redis-cli -p 6380 ping | grep -qx PONG
      interval: 2s
      retries: 10
      start_period: 30s

  learner:
    extends: { file: deploy/base.yml, service: node }
    entrypoint: [sh, -c, 'NGU_REDIS_URL="redis://:$$(cat /secrets/redis-password)@redis:6380" exec "$$@"', sh]
    command: ngu train ${NGU_ARGS:-MontezumaRevenge} --run-dir /runs/main --address head:6379
    environment:
      RAY_AUTH_TOKEN_PATH: /secrets/ray-token
      NGU_DASHBOARD_URL: http://127.0.0.1:${NGU_DASHBOARD_PORT:-8265}
    volumes: ["runs:/runs", "secrets:/secrets:ro", "${NGU_WORKSPACE:-./deploy/workspace}:/workspace:ro"]
    cpu_shares: 2048 # where cores are short the learner comes first: it cannot be split, and actors can
    restart: on-failure:10 # a finished run exits with 0, and stays finished
    stop_grace_period: 5m # it saves first
    depends_on:
      head: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      test: find /runs/main/status.json -mmin -2 | grep -q .
      interval: 10s
      start_period: 120s

  actor:
    extends: { file: deploy/base.yml, service: actor }
    environment:
      RAY_AUTH_TOKEN_PATH: /secrets/ray-token
    volumes: ["secrets:/secrets:ro"]
    depends_on:
      head: { condition: service_healthy }

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    command: --config.file=/etc/ngu/prometheus.yml --storage.tsdb.path=/prometheus
    restart: unless-stopped
    volumes: ["./deploy/prometheus.yml:/etc/ngu/prometheus.yml:ro", "secrets:/secrets:ro", "prometheus:/prometheus"]
    depends_on:
      head: { condition: service_healthy }
    healthcheck:
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", up]
      interval: 15s

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    environment:
      # Anyone on this machine may look, which embedding needs. There is no account, and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_SECURITY_ALLOW_EMBEDDING: "true"
      # Each of these would contact an outside address.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    ports: ["127.0.0.1:${NGU_GRAFANA_PORT:-3000}:3000"]
    volumes: ["./deploy/grafana:/etc/grafana/provisioning:ro"]
    depends_on: [prometheus]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 15s

volumes:
  runs:
  secrets:
  prometheus:
