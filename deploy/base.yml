# What the compose files' own services extend.
services:
  node:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    init: true
    shm_size: 2gb # Ray's object store takes 1 GB, and would otherwise move to disk
    restart: unless-stopped
    logging:
      options: { max-size: 10m, max-file: "3" }

  actor:
    extends: node
    command: ngu worker head:6379 --actors 1
    healthcheck:
      test: grep -qsx raylet /proc/[0-9]*/comm
      interval: 10s
      start_period: 60s
