groups:
  - name: loopscope
    rules:
      # A culprit's series begins with its first stall already counted, which increase() would miss.
      # So a series that did not exist five minutes ago counts in full.
      - record: job_culprit:loopscope_lost_seconds:increase5m
        expr: |
          sum by (job, kind, culprit) (
            (
              loopscope_culprit_lost_seconds_total{scope="runtime"}
              unless last_over_time(loopscope_culprit_lost_seconds_total[1h] offset 5m)
            )
            or increase(loopscope_culprit_lost_seconds_total{scope="runtime"}[5m])
          )
      - record: job_route:loopscope_lost_seconds:increase5m
        expr: |
          sum by (job, route) (
            (
              loopscope_route_lost_seconds_total{scope="runtime"}
              unless last_over_time(loopscope_route_lost_seconds_total[1h] offset 5m)
            )
            or increase(loopscope_route_lost_seconds_total{scope="runtime"}[5m])
          )
      - record: job:loopscope_eventloop_delay_seconds:p99_5m
        expr: histogram_quantile(0.99, sum by (job, le) (rate(loopscope_eventloop_delay_seconds_bucket[5m])))

      - alert: EventLoopStuck
        expr: loopscope_eventloop_blocked_seconds > 10
        labels:
          severity: critical
        annotations:
          summary: "The event loop of {{ $labels.instance }} has been stuck for {{ $value | humanizeDuration }}."
          description: The line is in the process's findings, and in loopscope_culprit_lost_seconds_total.
      - alert: EventLoopDelayHigh
        expr: job:loopscope_eventloop_delay_seconds:p99_5m > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The p99 event loop delay of {{ $labels.job }} is above 100 ms."
          description: Look for a costly line. If there is none, add capacity.
      - alert: EventLoopCostlyLine
        expr: |
          job_culprit:loopscope_lost_seconds:increase5m{kind!="pool"}
            / on (job) group_left sum by (job) (loopscope_processes) / 300 > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.culprit }} stalls {{ $labels.job }} for {{ $value | humanizePercentage }} of its time."
          description: Its findings say what the line does and how to move it off the loop.
      - alert: EventLoopSaturated
        expr: avg by (job) (avg_over_time(nodejs_eventloop_utilization[5m])) > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The event loops of {{ $labels.job }} are busy over 90% of the time."
          description: Add capacity before requests begin to queue.
      - alert: ThreadPoolSaturated
        expr: avg_over_time(loopscope_pool_wait_seconds[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Work waits over 100 ms for a pool thread on {{ $labels.instance }}."
          description: Findings of kind pool say who fills it, and whether UV_THREADPOOL_SIZE would help.
      - alert: RequestsShed
        expr: sum by (job) (rate(loopscope_requests_shed_total[2m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has been rejecting requests for five minutes."
          description: It receives more than it can serve. Add capacity.
