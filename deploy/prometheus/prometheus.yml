# Merge this into your Prometheus configuration. Two of the alerts rely on the job's name.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: okf-syncer
    scrape_interval: 30s
    authorization:
      credentials_file: /etc/prometheus/secrets/okf-monitor-token
    # Each replica has its own figures, so none is scraped through the load balancer. Outside
    # Kubernetes, list them under `static_configs`.
    dns_sd_configs:
      - names: [okf-syncer-replicas.okf-sync.svc.cluster.local]
        type: A
        port: 8080
