apiVersion: v2
name: kiln
description: A compilation service for ML training clusters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
