apiVersion: 1
providers:
  - name: toprecs
    type: file
    options: {path: /etc/grafana/dashboards}
