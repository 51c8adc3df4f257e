# Each alert is quiet while all is well, and fires once its series go bad.
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - interval: 15s
    input_series:
      - { series: 'seckill_ready{job="seckill-svc"}', values: 1+0x20 1+0x20 }
      - { series: 'seckill_ready{job="order-svc"}', values: 1+0x20 stale }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillServiceDown }
      - eval_time: 10m
        alertname: SeckillServiceDown
        exp_alerts:
          - exp_labels: { severity: page, job: order-svc }
            exp_annotations: { summary: No instance of order-svc answers }

  - interval: 15s
    input_series:
      - { series: 'seckill_ready{instance="a"}', values: 1+0x20 0+0x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillInstanceNotReady }
      - eval_time: 10m
        alertname: SeckillInstanceNotReady
        exp_alerts:
          - exp_labels: { severity: page, instance: a }
            exp_annotations: { summary: a is not ready }

  - interval: 15s
    input_series:
      - { series: 'seckill_task_failing{task="uploading"}', values: 0+0x20 1+0x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillTaskFailing }
      - eval_time: 10m
        alertname: SeckillTaskFailing
        exp_alerts:
          - exp_labels: { severity: page, task: uploading }
            exp_annotations: { summary: uploading keeps failing }

  - interval: 15s
    input_series:
      - { series: 'seckill_kill_total{reason="sold_out"}', values: 0+90000x20 1890000+90000x20 }
      - { series: 'seckill_kill_total{reason="won"}', values: 0+100x20 2100+100x20 }
      - { series: 'seckill_kill_total{reason="unavailable"}', values: 0+1x20 40+20x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillPurchasesUnavailable }
      - eval_time: 10m
        alertname: SeckillPurchasesUnavailable
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: Buyers are turned away as unavailable }

  - interval: 15s
    input_series:
      - { series: 'seckill_purchase_seconds_bucket{le="0.1"}', values: 0+100x20 2090+90x20 }
      - { series: 'seckill_purchase_seconds_bucket{le="1.0"}', values: 0+100x20 2100+100x20 }
      - { series: 'seckill_purchase_seconds_bucket{le="+Inf"}', values: 0+100x20 2100+100x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillPurchasesSlow }
      - eval_time: 10m
        alertname: SeckillPurchasesSlow
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations: { summary: One purchase in a hundred takes over half a second }

  - interval: 15s
    input_series:
      - { series: 'seckill_oldest_hold_age_seconds', values: 2+0x20 60+0x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillHoldsStuck }
      - eval_time: 10m
        alertname: SeckillHoldsStuck
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: Buyers have been waiting for a verdict }

  - interval: 15s
    input_series:
      - { series: 'seckill_follower_lag_seconds{instance="a"}', values: 1+0x20 60+0x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillFollowerBehind }
      - eval_time: 10m
        alertname: SeckillFollowerBehind
        exp_alerts:
          - exp_labels: { severity: page, instance: a }
            exp_annotations: { summary: a cannot keep Redis level with the ledger }

  - interval: 15s
    input_series:
      - { series: 'seckill_queue_messages', values: 20+0x20 900+0x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillQueueBacklog }
      - eval_time: 10m
        alertname: SeckillQueueBacklog
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: The order queue is backing up }

  - interval: 15s
    input_series:
      - { series: 'seckill_queue_consumers', values: 1+0x20 0+0x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillNoConsumer }
      - eval_time: 10m
        alertname: SeckillNoConsumer
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: Nothing reads the order queue }

  - interval: 15s
    input_series:
      - { series: 'seckill_dead_letters', values: 0+0x20 1+0x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillDeadLetters }
      - eval_time: 10m
        alertname: SeckillDeadLetters
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations: { summary: The dead-letter queue holds messages }

  - interval: 15s
    input_series:
      - { series: 'seckill_upload_overdue_seconds', values: 30+0x20 900+0x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillUploadOverdue }
      - eval_time: 10m
        alertname: SeckillUploadOverdue
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations: { summary: The scheduled upload has not finished }

  - interval: 15s
    input_series:
      - { series: 'seckill_expiry_lag_seconds', values: 30+0x20 300+0x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillExpiryBehind }
      - eval_time: 10m
        alertname: SeckillExpiryBehind
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: Unpaid orders are not expiring }

  - interval: 15s
    input_series:
      - { series: 'seckill_http_request_seconds_count{route="/payments",status="4xx"}', values: 0+5x20 105+5x20 }
      - { series: 'seckill_http_request_seconds_count{route="/payments",status="5xx"}', values: 0+0x20 1+1x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillPaymentsFailing }
      - eval_time: 10m
        alertname: SeckillPaymentsFailing
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: Payment notices are failing }

  - interval: 15s
    input_series:
      - { series: 'seckill_refunds_due', values: 0+0x280 3+0x280 }
    alert_rule_test:
      - { eval_time: 70m, alertname: SeckillRefundsDue }
      - eval_time: 140m
        alertname: SeckillRefundsDue
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations: { summary: Buyers are owed money }

  - interval: 15s
    input_series:
      - { series: 'seckill_http_connections{instance="a"}', values: 100+0x20 900+0x20 }
      - { series: 'seckill_http_connections{instance="b"}', values: 100+0x20 45000+0x20 }
      - { series: 'seckill_http_connection_limit{instance="b"}', values: 50000+0x41 }
      - { series: 'process_max_fds{instance="a"}', values: 1024+0x20 1024+0x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: SeckillConnectionsNearLimit }
      - eval_time: 10m
        alertname: SeckillConnectionsNearLimit
        exp_alerts:
          - exp_labels: { severity: ticket, instance: a }
            exp_annotations: { summary: a is near its limit on connections }
          - exp_labels: { severity: ticket, instance: b }
            exp_annotations: { summary: b is near its limit on connections }
