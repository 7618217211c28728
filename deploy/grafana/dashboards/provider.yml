# training.json has the uid, and the panels 24 and 41, that the Ray dashboard embeds.
apiVersion: 1
providers:
  - { name: noisy-ngu, type: file, options: { path: /etc/grafana/provisioning/dashboards } }
