# docs/monitoring.md says what to do about each. Test with: promtool test rules alerts.test.yml
groups:
  - name: seckill
    rules:
      - alert: SeckillServiceDown
        expr: absent(seckill_ready{job="seckill-svc"}) or absent(seckill_ready{job="order-svc"})
        for: 30s
        labels: { severity: page }
        annotations: { summary: "No instance of {{ $labels.job }} answers" }

      - alert: SeckillInstanceNotReady
        expr: seckill_ready == 0
        for: 1m
        labels: { severity: page }
        annotations: { summary: "{{ $labels.instance }} is not ready" }

      - alert: SeckillTaskFailing
        expr: max by (task) (seckill_task_failing{task!="sending traces"}) > 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "{{ $labels.task }} keeps failing" }

      - alert: SeckillPurchasesUnavailable
        expr: |
          sum(rate(seckill_kill_total{reason="unavailable"}[1m]))
          / sum(rate(seckill_kill_total{reason=~"won|pending|unavailable"}[1m])) > 0.05
        for: 30s
        labels: { severity: page }
        annotations: { summary: "Buyers are turned away as unavailable" }

      - alert: SeckillPurchasesSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(seckill_purchase_seconds_bucket[1m]))) > 0.5
        for: 2m
        labels: { severity: ticket }
        annotations: { summary: "One purchase in a hundred takes over half a second" }

      - alert: SeckillHoldsStuck
        expr: max(seckill_oldest_hold_age_seconds) > 15
        for: 30s
        labels: { severity: page }
        annotations: { summary: "Buyers have been waiting for a verdict" }

      - alert: SeckillFollowerBehind
        expr: seckill_follower_lag_seconds > 10
        for: 30s
        labels: { severity: page }
        annotations: { summary: "{{ $labels.instance }} cannot keep Redis level with the ledger" }

      - alert: SeckillQueueBacklog
        expr: max(seckill_queue_messages) > 500
        for: 1m
        labels: { severity: page }
        annotations: { summary: "The order queue is backing up" }

      - alert: SeckillNoConsumer
        expr: max(seckill_queue_consumers) == 0
        for: 30s
        labels: { severity: page }
        annotations: { summary: "Nothing reads the order queue" }

      - alert: SeckillDeadLetters
        expr: max(seckill_dead_letters) > 0
        for: 1m
        labels: { severity: ticket }
        annotations: { summary: "The dead-letter queue holds messages" }

      - alert: SeckillUploadOverdue
        expr: max(seckill_upload_overdue_seconds) > 600
        for: 1m
        labels: { severity: ticket }
        annotations: { summary: "The scheduled upload has not finished" }

      - alert: SeckillExpiryBehind
        expr: max(seckill_expiry_lag_seconds) > 120
        for: 2m
        labels: { severity: page }
        annotations: { summary: "Unpaid orders are not expiring" }

      - alert: SeckillPaymentsFailing
        expr: sum(rate(seckill_http_request_seconds_count{route="/payments",status="5xx"}[1m])) > 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "Payment notices are failing" }

      - alert: SeckillRefundsDue
        expr: max(seckill_refunds_due) > 0
        for: 1h
        labels: { severity: ticket }
        annotations: { summary: "Buyers are owed money" }

      - alert: SeckillConnectionsNearLimit
        expr: |
          seckill_http_connections / seckill_http_connection_limit > 0.8
          or seckill_http_connections / process_max_fds > 0.8
        for: 1m
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.instance }} is near its limit on connections" }
