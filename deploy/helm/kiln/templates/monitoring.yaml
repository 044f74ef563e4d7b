{{- $monitoring := .Values.monitoring }}
{{- $metadata := include "kiln.metadata" (list . "compile") | fromYaml }}
{{- $metadata = merge $metadata (dict "labels" $monitoring.labels) }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  # Every series gets job="kiln".
  jobLabel: app.kubernetes.io/name
  selector:
    {{- include "kiln.serversSelector" . | nindent 4 }}
  endpoints:
    - port: https
      scheme: https
      interval: {{ $monitoring.interval }}
      tlsConfig:
        serverName: {{ include "kiln.host" (list . "compile") }}
        ca:
          secret: { name: {{ include "kiln.secretName" (list . "" "client") }}, key: ca.crt }
{{- end }}
{{- if $monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | required "files/alerts.yaml is missing" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge $metadata (dict "labels" (dict "grafana_dashboard" "1")) | toYaml | nindent 2 }}
data:
  kiln.json: {{ .Files.Get "files/dashboard.json" | required "files/dashboard.json is missing" | toJson }}
{{- end }}
