# Lends this machine to a cluster that was started with compose.lan.yml.
#   NGU_HEAD=192.168.1.10 RAY_AUTH_TOKEN=... docker compose -f deploy/compose.worker.yml up --scale actor=8
name: ngu-worker
services:
  actor:
    extends: { file: base.yml, service: actor }
    network_mode: host
    extra_hosts: ["head:${NGU_HEAD:?give the main machine's address}", "redis:${NGU_HEAD}"]
    environment:
      RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?give the cluster's token}
