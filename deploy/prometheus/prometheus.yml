global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

# Docker's DNS lists every replica, so scaling needs no edit here.
scrape_configs:
  - job_name: seckill-svc
    dns_sd_configs:
      - { names: [seckill-svc], type: A, port: 8080, refresh_interval: 5s }
  - job_name: order-svc
    dns_sd_configs:
      - { names: [order-svc], type: A, port: 8081, refresh_interval: 5s }
