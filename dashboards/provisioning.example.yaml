# Copy to /etc/grafana/provisioning/dashboards/diskprobe.yaml, and the three JSON files to the path below.
apiVersion: 1
providers:
  - name: diskprobe
    type: file
    folder: diskprobe
    options:
      path: /var/lib/grafana/dashboards/diskprobe
