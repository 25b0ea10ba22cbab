apiVersion: 1
providers:
  - name: Reprise
    type: file
    options: {path: /etc/grafana/dashboards}
