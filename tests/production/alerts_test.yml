rule_files: [../../examples/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="dnn", instance="a"}', values: 1x60}
      - {series: 'up{job="dnn", instance="b"}', values: 1x20 0x40}
      # Replica a fails 10% of its calls, and of all of them that is 1% until b fails too.
      - {series: 'dnn_model_calls_total{model="m", version="1", instance="a"}', values: 0+100x60}
      - {series: 'dnn_model_calls_total{model="m", version="1", instance="b"}', values: 0+900x60}
      - {series: 'dnn_model_errors_total{model="m", version="1", code="INTERNAL", instance="a"}', values: 0+10x60}
      - {series: 'dnn_model_errors_total{model="m", version="1", code="INTERNAL", instance="b"}', values: 0x20 90+90x39}
      - {series: 'dnn_errors_total{method="Predict", code="INTERNAL"}', values: 0x35 1x25}
      - {series: 'dnn_errors_total{method="Predict", code="NOT_FOUND"}', values: 0x20 1+1x39}
      - {series: 'dnn_model_seconds_bucket{model="m", version="1", le="0.25"}', values: 0+100x20 2090+90x39}
      - {series: 'dnn_model_seconds_bucket{model="m", version="1", le="1"}', values: 0+100x60}
      - {series: 'dnn_model_seconds_bucket{model="m", version="1", le="+Inf"}', values: 0+100x60}
      - {series: 'dnn_model_drift{model="m", version="1", column="rate"}', values: _x20 3x40}
    alert_rule_test:
      - {eval_time: 19m, alertname: DnnDown}
      - {eval_time: 19m, alertname: DnnPredictionsFail}
      - {eval_time: 19m, alertname: DnnServerFaults}
      - {eval_time: 19m, alertname: DnnPredictionsSlow}
      - {eval_time: 19m, alertname: DnnModelMissing}
      - {eval_time: 19m, alertname: DnnDrift}
      - eval_time: 40m
        alertname: DnnModelMissing
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: Callers ask for a model or an alias that does not exist}
      - eval_time: 40m
        alertname: DnnDown
        exp_alerts:
          - exp_labels: {severity: page, job: dnn, instance: b}
            exp_annotations: {summary: b does not answer}
      - eval_time: 40m
        alertname: DnnPredictionsFail
        exp_alerts:
          - exp_labels: {severity: page, model: m, version: "1"}
            exp_annotations: {summary: "10% of the calls to m:1 fail"}
      - eval_time: 40m
        alertname: DnnServerFaults
        exp_alerts:
          - exp_labels: {severity: page, method: Predict, code: INTERNAL}
            exp_annotations: {summary: "Predict fails with INTERNAL: see the server's log"}
      - eval_time: 40m
        alertname: DnnPredictionsSlow
        exp_alerts:
          - exp_labels: {severity: ticket, model: m, version: "1"}
            exp_annotations: {summary: "One in a hundred calls to m:1 takes over 0.25 s"}
      - eval_time: 40m
        alertname: DnnDrift
        exp_alerts:
          - exp_labels: {severity: ticket, model: m, version: "1", column: rate}
            exp_annotations: {summary: "rate has moved: see dnn drift m:1"}
