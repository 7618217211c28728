# Opens the cluster to other machines. Ray's nodes must reach each other, so the services use this machine's network.
#   NGU_HEAD=192.168.1.10 docker compose -f docker-compose.yml -f deploy/compose.lan.yml up
x-on-host: &on-host
  network_mode: host
  extra_hosts: ["head:${NGU_HEAD:?give this machine's address}", "redis:${NGU_HEAD}", "prometheus:127.0.0.1", "grafana:127.0.0.1"]

services:
  head:
    <<: *on-host
    command: make-secrets ngu head head:6379 --state-dir /home/ngu/head
    environment:
      RAY_GRAFANA_IFRAME_HOST: http://127.0.0.1:3000
    ports: !reset []
  redis:
    <<: *on-host
    command: redis-server /secrets/redis.conf --port 6380 --bind 127.0.0.1 ${NGU_HEAD}
  learner:
    <<: *on-host
    environment:
      NGU_DASHBOARD_URL: http://127.0.0.1:8265
  actor: *on-host
  prometheus:
    network_mode: host
    extra_hosts: ["head:127.0.0.1"]
    command: --config.file=/etc/ngu/prometheus.yml --storage.tsdb.path=/prometheus --web.listen-address=127.0.0.1:9090
  grafana:
    <<: *on-host
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
    ports: !reset []
