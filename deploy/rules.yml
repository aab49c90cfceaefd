groups:
  - name: loopscope
    rules:
      # A culprit's series begins with its first stall already counted, which increase() would miss, and it begins
      # anew after a restart. So a series counts in full if a scrape in the last five minutes lacked it, if its
      # counters began in that time, or if it was never seen before.
      - record: job_culprit:loopscope_lost_seconds:increase5m
        expr: |
          sum by (namespace, job, kind, culprit) (
            max without (counted) (
              increase(loopscope_culprit_lost_seconds_total{scope="runtime"}[5m])
              or label_replace(
                loopscope_culprit_lost_seconds_total{scope="runtime"} and (
                  count_over_time(loopscope_culprit_lost_seconds_total{scope="runtime"}[5m])
                    < ignoring (kind, scope, culprit) group_left count_over_time(loopscope_processes[5m])
                )
                or loopscope_culprit_lost_seconds_total{scope="runtime"} and ignoring (kind, scope, culprit) loopscope_start_time_seconds > time() - 300
                or loopscope_culprit_lost_seconds_total{scope="runtime"} unless last_over_time(loopscope_culprit_lost_seconds_total{scope="runtime"}[1h] offset 5m),
                "counted", "in full", "", ""
              )
            )
          )
      - record: job_route:loopscope_lost_seconds:increase5m
        expr: |
          sum by (namespace, job, route) (
            max without (counted) (
              increase(loopscope_route_lost_seconds_total{scope="runtime"}[5m])
              or label_replace(
                loopscope_route_lost_seconds_total{scope="runtime"} and (
                  count_over_time(loopscope_route_lost_seconds_total{scope="runtime"}[5m])
                    < ignoring (scope, route) group_left count_over_time(loopscope_processes[5m])
                )
                or loopscope_route_lost_seconds_total{scope="runtime"} and ignoring (scope, route) loopscope_start_time_seconds > time() - 300
                or loopscope_route_lost_seconds_total{scope="runtime"} unless last_over_time(loopscope_route_lost_seconds_total{scope="runtime"}[1h] offset 5m),
                "counted", "in full", "", ""
              )
            )
          )
      - record: job:loopscope_eventloop_delay_seconds:p99_5m
        expr: histogram_quantile(0.99, sum by (namespace, job, le) (rate(loopscope_eventloop_delay_seconds_bucket[5m])))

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
          sum without (kind) (job_culprit:loopscope_lost_seconds:increase5m{kind!="pool"})
            / on (namespace, job) group_left sum by (namespace, job) (loopscope_processes) / 300 > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.culprit }} stalls {{ $labels.job }} for {{ $value | humanizePercentage }} of its time."
          description: Its findings say what the line does and how to move it off the loop.
      - alert: EventLoopSaturated
        expr: avg by (namespace, job) (avg_over_time(nodejs_eventloop_utilization[5m])) > 0.9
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
        expr: sum by (namespace, job) (rate(loopscope_requests_shed_total[2m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has been rejecting requests for five minutes."
          description: It receives more than it can serve. Add capacity.
