# Prometheus rules, for a job named `ssegate` that scrapes each replica.
groups:
  - name: ssegate
    rules:
      - alert: SsegateDown
        expr: absent(up{job="ssegate"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica of the gateway can be scraped.

      # A stream can fail under status 200, so a balancer's count of 5xx misses these.
      - alert: SsegateAnswersFailing
        expr: |
          sum(rate(ssegate_requests_total{outcome=~"upstream_.+|gateway_.+|store_unavailable|internal_error", outcome!~"upstream_http_(400|404|413|422)"}[5m]))
            / sum(rate(ssegate_requests_total{route!="other", outcome!="invalid_api_key"}[5m])) > 0.05
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail through no fault of the client."

      # This fires even while retries and fallbacks hide the failures from clients.
      - alert: SsegateUpstreamFailing
        expr: |
          sum by (upstream) (rate(ssegate_attempts_total{outcome=~"upstream_.+", outcome!~"upstream_http_(400|404|413|422)"}[5m]))
            / sum by (upstream) (rate(ssegate_attempts_total[5m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of attempts at {{ $labels.upstream }} fail."

      # Leave out any upstream with `use_client_key`: there, it is a caller's key that was refused.
      - alert: SsegateVendorKeyRefused
        expr: sum by (upstream) (rate(ssegate_attempts_total{outcome=~"upstream_http_40[123]"}[5m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.upstream }} refuses the vendor key, or its account is out of credit."

      # Some vendors say this with a 400 or a 429. The same holds here for `use_client_key`.
      - alert: SsegateAccountRefused
        expr: sum by (upstream) (increase(ssegate_account_refusals_total[10m])) >= 3
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.upstream }} refuses the account. The log's `vendor_code` says why."

      - alert: SsegateSlowFirstToken
        expr: |
          histogram_quantile(0.5, sum by (upstream, le) (rate(gen_ai_server_time_to_first_token_seconds_bucket{job="ssegate"}[10m]))) > 30
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Half of the answers from {{ $labels.upstream }} take over 30 s to begin."

      - alert: SsegateOverloaded
        expr: sum by (instance) (rate(ssegate_requests_total{outcome="gateway_overloaded"}[5m])) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refuses requests at server.max_open_requests or max_held_bytes."

      - alert: SsegateStoreUnavailable
        expr: max by (instance) (ssegate_store_unavailable) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store, so it cannot check limits or budgets."

      - alert: SsegateReloadFailed
        expr: max by (instance) (ssegate_last_reload_failed) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused new settings, so a revoked key may still work."

      - alert: SsegateBudgetSpent
        expr: sum by (client) (rate(ssegate_requests_total{outcome="insufficient_quota"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.client }} has spent its budget."

      - alert: SsegateLogLinesDropped
        expr: sum by (instance) (increase(ssegate_log_lines_dropped_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} loses log lines, since its log is stalled or cannot be written."

      # A series begins at 1, which `increase` does not count, so the second line looks for new ones.
      - alert: SsegateInternalError
        expr: |
          sum by (instance) (
            increase(ssegate_requests_total{outcome="internal_error"}[15m]) > 0
            or (ssegate_requests_total{outcome="internal_error"} unless ssegate_requests_total offset 15m)
          )
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} met a bug. The `bug` field of its log says where."
