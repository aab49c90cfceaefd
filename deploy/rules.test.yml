# promtool test rules deploy/rules.test.yml
rule_files:
  - rules.yml
evaluation_interval: 1m

tests:
  - name: a stuck loop alerts at once, and a short stall does not
    interval: 1m
    input_series:
      - series: loopscope_eventloop_blocked_seconds{job="api", instance="a"}
        values: 0 0.15 45
    alert_rule_test:
      - { eval_time: 1m, alertname: EventLoopStuck, exp_alerts: [] }
      - eval_time: 2m
        alertname: EventLoopStuck
        exp_alerts:
          - exp_labels: { job: api, instance: a, severity: critical }
            exp_annotations:
              summary: The event loop of a has been stuck for 45s.
              description: The line is in the process's findings, and in loopscope_culprit_lost_seconds_total.

  - name: delay is judged across a job
    interval: 1m
    input_series:
      - { series: 'loopscope_eventloop_delay_seconds_bucket{job="slow", le="0.1"}', values: 0+900x20 }
      - { series: 'loopscope_eventloop_delay_seconds_bucket{job="slow", le="0.25"}', values: 0+1000x20 }
      - { series: 'loopscope_eventloop_delay_seconds_bucket{job="slow", le="+Inf"}', values: 0+1000x20 }
      - { series: 'loopscope_eventloop_delay_seconds_bucket{job="fine", le="0.1"}', values: 0+999x20 }
      - { series: 'loopscope_eventloop_delay_seconds_bucket{job="fine", le="0.25"}', values: 0+1000x20 }
      - { series: 'loopscope_eventloop_delay_seconds_bucket{job="fine", le="+Inf"}', values: 0+1000x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: EventLoopDelayHigh, exp_alerts: [] }
      - eval_time: 15m
        alertname: EventLoopDelayHigh
        exp_alerts:
          - exp_labels: { job: slow, severity: warning }
            exp_annotations:
              summary: The p99 event loop delay of slow is above 100 ms.
              description: Look for a costly line. If there is none, add capacity.

  - name: the only stall of a new culprit or route is counted, then ages out
    interval: 1m
    input_series:
      - series: loopscope_culprit_lost_seconds_total{job="api", kind="block", scope="runtime", culprit="a.js:1"}
        values: _x9 2+0x20
      - series: loopscope_route_lost_seconds_total{job="api", scope="runtime", route="GET /a"}
        values: _x9 2+0x20
    promql_expr_test:
      - expr: sum(job_culprit:loopscope_lost_seconds:increase5m) + sum(job_route:loopscope_lost_seconds:increase5m)
        eval_time: 11m
        exp_samples: [{ labels: "{}", value: 4 }]
      - expr: sum(job_culprit:loopscope_lost_seconds:increase5m) + sum(job_route:loopscope_lost_seconds:increase5m)
        eval_time: 20m
        exp_samples: [{ labels: "{}", value: 0 }]

  - name: the first stall after a restart counts, though it is no smaller than the total before
    interval: 1m
    input_series:
      - { series: 'loopscope_processes{job="later"}', values: 1+0x40 }
      - series: loopscope_culprit_lost_seconds_total{job="later", kind="block", scope="runtime", culprit="a.js:1"}
        values: 2+0x9 stale _x9 2+0x20
      - { series: 'loopscope_processes{job="at once"}', values: 1+0x40 }
      - { series: 'loopscope_start_time_seconds{job="at once"}', values: 0+0x19 1190+0x20 }
      - series: loopscope_culprit_lost_seconds_total{job="at once", kind="block", scope="runtime", culprit="a.js:1"}
        values: 2+0x40
      - { series: 'loopscope_processes{job="missed scrapes"}', values: 1+0x14 stale _x2 1+0x22 }
      - series: loopscope_culprit_lost_seconds_total{job="missed scrapes", kind="block", scope="runtime", culprit="a.js:1"}
        values: 2+0x14 stale _x2 2+0x22
    promql_expr_test:
      - expr: sum by (job) (job_culprit:loopscope_lost_seconds:increase5m)
        eval_time: 21m
        exp_samples:
          - { labels: '{job="later"}', value: 2 }
          - { labels: '{job="at once"}', value: 2 }
          - { labels: '{job="missed scrapes"}', value: 0 }
      - expr: sum(job_culprit:loopscope_lost_seconds:increase5m)
        eval_time: 30m
        exp_samples: [{ labels: "{}", value: 0 }]

  - name: one job in two namespaces stays apart
    interval: 1m
    input_series:
      - { series: 'nodejs_eventloop_utilization{namespace="live", job="api"}', values: 0.97+0x20 }
      - { series: 'nodejs_eventloop_utilization{namespace="staging", job="api"}', values: 0.01+0x20 }
    alert_rule_test:
      - eval_time: 14m
        alertname: EventLoopSaturated
        exp_alerts:
          - exp_labels: { namespace: live, job: api, severity: warning }
            exp_annotations:
              summary: The event loops of api are busy over 90% of the time.
              description: Add capacity before requests begin to queue.

  - name: a line alerts by its share of all processes, unless its stalls are expected
    interval: 1m
    input_series:
      - { series: 'loopscope_processes{job="api"}', values: 2+0x20 }
      - series: loopscope_culprit_lost_seconds_total{job="api", kind="block", scope="runtime", culprit="a.js:1"}
        values: 0+12x20
      - series: loopscope_culprit_lost_seconds_total{job="api", kind="block", scope="runtime", culprit="b.js:2"}
        values: 0+4x20
      - series: loopscope_culprit_lost_seconds_total{job="api", kind="block", scope="expected", culprit="c.js:3"}
        values: 0+30x20
    alert_rule_test:
      - eval_time: 18m
        alertname: EventLoopCostlyLine
        exp_alerts:
          - exp_labels: { job: api, culprit: "a.js:1", severity: warning }
            exp_annotations:
              summary: a.js:1 stalls api for 10% of its time.
              description: Its findings say what the line does and how to move it off the loop.

  - name: saturation must last
    interval: 1m
    input_series:
      - { series: 'nodejs_eventloop_utilization{job="busy"}', values: 0.97+0x20 }
      - { series: 'nodejs_eventloop_utilization{job="spike"}', values: 0.3+0x10 1 1 0.3+0x8 }
      - { series: 'loopscope_pool_wait_seconds{job="api", instance="a"}', values: 0.4+0x20 }
      - { series: 'loopscope_pool_wait_seconds{job="api", instance="b"}', values: 0+0x10 2 0+0x9 }
    alert_rule_test:
      - eval_time: 14m
        alertname: EventLoopSaturated
        exp_alerts:
          - exp_labels: { job: busy, severity: warning }
            exp_annotations:
              summary: The event loops of busy are busy over 90% of the time.
              description: Add capacity before requests begin to queue.
      - eval_time: 14m
        alertname: ThreadPoolSaturated
        exp_alerts:
          - exp_labels: { job: api, instance: a, severity: warning }
            exp_annotations:
              summary: Work waits over 100 ms for a pool thread on a.
              description: Findings of kind pool say who fills it, and whether UV_THREADPOOL_SIZE would help.

  - name: lasting shedding alerts, and one episode does not
    interval: 1m
    input_series:
      - { series: 'loopscope_requests_shed_total{job="api"}', values: 0+600x20 }
      - { series: 'loopscope_requests_shed_total{job="blip"}', values: 0+0x5 500+0x15 }
    alert_rule_test:
      - eval_time: 8m
        alertname: RequestsShed
        exp_alerts:
          - exp_labels: { job: api, severity: warning }
            exp_annotations:
              summary: api has been rejecting requests for five minutes.
              description: It receives more than it can serve. Add capacity.
