{{- $groups := dict "compile" .Values.compile }}
{{- if .Values.ascend.pool.enabled }}
{{- $_ := set $groups "ascend" .Values.ascend.pool }}
{{- end }}
{{- range $component, $own := $groups }}
{{- $scaled := and (eq $component "compile") $.Values.autoscaling.enabled }}
{{- $metadata := include "kiln.metadata" (list $ $component) }}
{{- $selector := include "kiln.componentSelector" (list $ $component) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- $metadata | nindent 2 }}
spec:
  {{- if not $scaled }}
  replicas: {{ int $own.replicas }}
  {{- end }}
  # Clients find a new pod through DNS, whose answers are cached.
  minReadySeconds: 30
  strategy:
    {{- if $own.cards }}
    # There may be no free card for an extra pod.
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
    {{- else }}
    rollingUpdate: { maxSurge: 25%, maxUnavailable: 0 }
    {{- end }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    {{- include "kiln.serverPod" (list $ $component $own) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- $metadata | nindent 2 }}
spec:
  # Headless: clients learn every replica's address, and balance and retry by themselves.
  clusterIP: None
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - { name: grpc, port: 7420, targetPort: grpc, appProtocol: tls }
    - { name: https, port: 7421, targetPort: https, appProtocol: https }
{{- if $.Values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- $metadata | nindent 2 }}
spec:
  maxUnavailable: {{ $.Values.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
{{- if $scaled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- $metadata | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "kiln.name" $ | quote }} }
  minReplicas: {{ int $.Values.autoscaling.minReplicas }}
  maxReplicas: {{ int $.Values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ int $.Values.autoscaling.targetCPUUtilization }} }
  behavior:
    # Load comes in bursts, as jobs start, and a removed replica takes its cache with it.
    scaleDown: { stabilizationWindowSeconds: 1800 }
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kiln.metadata" (list . "compile") | nindent 2 }}
automountServiceAccountToken: false
