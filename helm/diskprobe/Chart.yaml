apiVersion: v2
name: diskprobe
description: Prometheus exporter and continuous storage probe, on every node
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.25.0-0"
keywords: [prometheus, exporter, storage, kernel]
