# Gives the learner a GPU. It needs the NVIDIA Container Toolkit.
#   docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up --scale actor=4
services:
  learner:
    build:
      args:
        TORCH_INDEX: https://pypi.org/simple
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }
