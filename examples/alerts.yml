# Prometheus alert rules for dnn. Each adds up all the replicas that are scraped.
groups:
  - name: dnn
    rules:
      - alert: DnnDown
        expr: up{job="dnn"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: DnnPredictionsFail
        expr: >
          sum by (model, version) (rate(dnn_model_errors_total[5m]))
          / sum by (model, version) (rate(dnn_model_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.model }}:{{ $labels.version }} fail"

      - alert: DnnServerFaults
        expr: sum by (method, code) (rate(dnn_errors_total{code=~"INTERNAL|DATA_LOSS"}[10m])) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.method }} fails with {{ $labels.code }}: see the server's log"

      - alert: DnnPredictionsSlow
        expr: histogram_quantile(0.99, sum by (model, version, le) (rate(dnn_model_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "One in a hundred calls to {{ $labels.model }}:{{ $labels.version }} takes over 0.25 s"

      - alert: DnnModelMissing
        expr: sum(rate(dnn_errors_total{code="NOT_FOUND", method=~"Predict.*|ModelInfer|GetModel"}[5m])) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Callers ask for a model or an alias that does not exist

      - alert: DnnDrift
        expr: max by (model, version, column) (dnn_model_drift)
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.column }} has moved: see dnn drift {{ $labels.model }}:{{ $labels.version }}"
