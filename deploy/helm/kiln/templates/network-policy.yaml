{{- $storePort := include "kiln.sharedCachePort" . }}
{{- $bundled := not .Values.sharedCache.url }}
{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kiln.metadata" (list . "compile") | nindent 2 }}
spec:
  podSelector:
    {{- include "kiln.serversSelector" . | nindent 4 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 7420 }]
      from:
        - namespaceSelector:
            matchExpressions:
              - key: kubernetes.io/metadata.name
                operator: In
                values: {{ prepend .Values.clientNamespaces .Release.Namespace | uniq | toJson }}
        {{- with .Values.networkPolicy.extraClients }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    - ports: [{ port: 7421 }]
      from:
        - podSelector: {}
        {{- with .Values.networkPolicy.monitors }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  egress:
    # OpenShift's DNS pods listen on 5353.
    - ports:
        {{- range list 53 5353 }}
        - { port: {{ . }}, protocol: UDP }
        - { port: {{ . }}, protocol: TCP }
        {{- end }}
    - ports: [{ port: {{ $storePort }} }]
      {{- if $bundled }}
      to:
        - podSelector:
            matchLabels:
              {{- include "kiln.componentSelector" (list . "valkey") | nindent 14 }}
      {{- end }}
{{- if $bundled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kiln.metadata" (list . "valkey") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kiln.componentSelector" (list . "valkey") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 6379 }]
      from:
        - podSelector:
            {{- include "kiln.serversSelector" . | nindent 12 }}
{{- end }}
{{- end }}
