# Scrapes every container port named "loopscope", as in kubernetes.yaml. Prometheus needs the right to list pods.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: loopscope
    kubernetes_sd_configs:
      - role: pod
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name, __meta_kubernetes_pod_phase]
        regex: loopscope;Running
        action: keep
      - source_labels: [__meta_kubernetes_namespace]
        target_label: namespace
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: instance
      # The job is "namespace/app", so that one application in two namespaces stays apart.
      - source_labels: [__meta_kubernetes_namespace]
        replacement: $1/loopscope
        target_label: job
      - source_labels: [__meta_kubernetes_namespace, __meta_kubernetes_pod_label_app]
        separator: /
        regex: (.+/.+)
        target_label: job
