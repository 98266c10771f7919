# promtool test rules
rule_files: [../../deploy/alerts.yaml]

tests:
  - name: one replica down and the clients' own mistakes raise nothing
    interval: 1m
    input_series:
      - { series: 'up{job="ssegate", instance="a"}', values: 1x30 }
      - { series: 'up{job="ssegate", instance="b"}', values: 0x30 }
      - { series: 'ssegate_requests_total{outcome="ok"}', values: 0+100x30 }
      - { series: 'ssegate_requests_total{outcome="upstream_truncated"}', values: 0+2x30 }
      - { series: 'ssegate_requests_total{outcome="upstream_http_400"}', values: 0+100x30 }
      - { series: 'ssegate_requests_total{outcome="client_closed"}', values: 0+100x30 }
      - { series: 'ssegate_attempts_total{upstream="u", outcome="ok"}', values: 0+100x30 }
      - { series: 'ssegate_attempts_total{upstream="u", outcome="upstream_http_400"}', values: 0+100x30 }
      - { series: 'ssegate_attempts_total{upstream="u", outcome="upstream_http_403"}', values: 0x22 1x8 }
      - { series: 'ssegate_requests_total{outcome="rate_limit_exceeded"}', values: 0+100x30 }
      - { series: 'ssegate_store_unavailable{instance="a"}', values: 0x23 1 1 0x5 }
      - { series: 'ssegate_log_lines_dropped_total{instance="a"}', values: 7x30 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 25m, exp_samples: [] }
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 28m, exp_samples: [] }

  - name: every replica down
    interval: 1m
    input_series:
      - { series: 'up{job="ssegate", instance="a"}', values: 1x5 0x10 }
    alert_rule_test:
      - { alertname: SsegateDown, eval_time: 7m, exp_alerts: [] }
      - alertname: SsegateDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: No replica of the gateway can be scraped. }

  - name: cut answers, which a flood of wrong keys does not dilute
    interval: 1m
    input_series:
      - { series: 'ssegate_requests_total{outcome="ok"}', values: 0+90x20 }
      - { series: 'ssegate_requests_total{outcome="upstream_truncated"}', values: 0+10x20 }
      - { series: 'ssegate_requests_total{outcome="invalid_api_key"}', values: 0+9000x20 }
    alert_rule_test:
      - alertname: SsegateAnswersFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 10% of requests fail through no fault of the client. }

  - name: a revoked key behind a fallback
    interval: 1m
    input_series:
      - { series: 'ssegate_requests_total{upstream="spare", outcome="ok"}', values: 0+100x20 }
      - { series: 'ssegate_attempts_total{upstream="spare", outcome="ok"}', values: 0+100x20 }
      - { series: 'ssegate_attempts_total{upstream="main", outcome="upstream_http_401"}', values: 0+2x20 }
    alert_rule_test:
      - { alertname: SsegateAnswersFailing, eval_time: 15m, exp_alerts: [] }
      - alertname: SsegateUpstreamFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, upstream: main }
            exp_annotations: { summary: 100% of attempts at main fail. }
      - alertname: SsegateVendorKeyRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, upstream: main }
            exp_annotations: { summary: "main refuses the vendor key, or its account is out of credit." }

  - name: an empty account that the vendor reports with a 400, beside one stray refusal
    interval: 1m
    input_series:
      - { series: 'ssegate_account_refusals_total{upstream="main"}', values: 0x10 2+2x10 }
      - { series: 'ssegate_account_refusals_total{upstream="spare"}', values: 0x10 1x10 }
    alert_rule_test:
      - { alertname: SsegateAccountRefused, eval_time: 10m, exp_alerts: [] }
      - alertname: SsegateAccountRefused
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical, upstream: main }
            exp_annotations: { summary: "main refuses the account. The log's `vendor_code` says why." }

  - name: a slow upstream beside a quick one
    interval: 1m
    input_series:
      - { series: 'gen_ai_server_time_to_first_token_seconds_bucket{job="ssegate", upstream="slow", le="30.0"}', values: 0+1x30 }
      - { series: 'gen_ai_server_time_to_first_token_seconds_bucket{job="ssegate", upstream="slow", le="60.0"}', values: 0+9x30 }
      - { series: 'gen_ai_server_time_to_first_token_seconds_bucket{job="ssegate", upstream="slow", le="+Inf"}', values: 0+9x30 }
      - { series: 'gen_ai_server_time_to_first_token_seconds_bucket{job="ssegate", upstream="quick", le="30.0"}', values: 0+9x30 }
      - { series: 'gen_ai_server_time_to_first_token_seconds_bucket{job="ssegate", upstream="quick", le="+Inf"}', values: 0+9x30 }
    alert_rule_test:
      - alertname: SsegateSlowFirstToken
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, upstream: slow }
            exp_annotations: { summary: Half of the answers from slow take over 30 s to begin. }

  - name: a full replica, and a single bug
    interval: 1m
    input_series:
      - { series: 'ssegate_requests_total{instance="a", outcome="gateway_overloaded"}', values: 0+5x40 }
      - { series: 'ssegate_requests_total{instance="b", outcome="internal_error"}', values: _x5 1x35 }
    alert_rule_test:
      - alertname: SsegateOverloaded
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: a refuses requests at server.max_open_requests or max_held_bytes. }
      - alertname: SsegateInternalError
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: b met a bug. The `bug` field of its log says where. }
      - { alertname: SsegateInternalError, eval_time: 30m, exp_alerts: [] }

  - name: a lost store, a bad reload, a spent budget and a stalled log
    interval: 1m
    input_series:
      - { series: 'ssegate_store_unavailable{instance="a"}', values: 0x2 1x8 }
      - { series: 'ssegate_last_reload_failed{instance="a"}', values: 0x2 1x8 }
      - { series: 'ssegate_requests_total{client="ci", outcome="insufficient_quota"}', values: 1+1x10 }
      - { series: 'ssegate_log_lines_dropped_total{instance="a"}', values: 0x5 40x5 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", alertname!="SsegateDown"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="SsegateStoreUnavailable"}', value: 1 }
          - { labels: '{alertname="SsegateReloadFailed"}', value: 1 }
          - { labels: '{alertname="SsegateBudgetSpent"}', value: 1 }
          - { labels: '{alertname="SsegateLogLinesDropped"}', value: 1 }
