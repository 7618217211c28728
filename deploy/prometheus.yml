global:
  scrape_interval: 10s

scrape_configs:
  - job_name: ray
    authorization: &token { type: Bearer, credentials_file: /secrets/ray-token }
    http_sd_configs:
      - { url: "http://head:8265/api/prometheus/sd", refresh_interval: 10s, authorization: *token }
