{{/* What every object's name starts with. It leaves room for the longest suffix. */}}
{{- define "kiln.name" -}}
{{ .Release.Name | replace "." "-" | trunc 50 | trimSuffix "-" }}
{{- end }}

{{/* Takes the root and a component: compile, ascend or valkey. */}}
{{- define "kiln.componentName" -}}
{{- $component := index . 1 -}}
{{ include "kiln.name" (first .) }}{{ if ne $component "compile" }}-{{ $component }}{{ end }}
{{- end }}

{{/* Takes the same. The Service's name in DNS, whatever the cluster's domain. */}}
{{- define "kiln.host" -}}
{{ include "kiln.componentName" . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{- define "kiln.selector" -}}
app.kubernetes.io/name: kiln
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "kiln.componentSelector" -}}
{{ include "kiln.selector" (first .) }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* A label selector for the pods and Services of Kiln's own servers. */}}
{{- define "kiln.serversSelector" -}}
matchLabels:
  {{- include "kiln.selector" . | nindent 2 }}
matchExpressions:
  - { key: app.kubernetes.io/component, operator: In, values: [compile, ascend] }
{{- end }}

{{- define "kiln.labels" -}}
{{ include "kiln.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{/* Takes the root and a component. Ends with the labels, so that a caller may add some. */}}
{{- define "kiln.metadata" -}}
name: {{ include "kiln.componentName" . | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "kiln.labels" (first .) | nindent 2 }}
  app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* Takes the root, the user's choice of Secret, and the suffix of the generated one. */}}
{{- define "kiln.secretName" -}}
{{ index . 1 | default (printf "%s-%s" (include "kiln.name" (first .)) (last .)) | quote }}
{{- end }}

{{/* The store's port. The schema would print a password that it refused, so the check is here. */}}
{{- define "kiln.sharedCachePort" -}}
{{- $url := .Values.sharedCache.url | default "redis://bundled" -}}
{{- $form := `^rediss?://([^:@/\s]+@)?(\[[0-9A-Fa-f:]+\]|[^:@/\s]+)(?::([0-9]+))?(/[0-9]+)?$` -}}
{{- if not (regexMatch $form $url) -}}
{{- fail "sharedCache.url must be redis://[USER@]HOST[:PORT][/DB] or rediss://..., and its password belongs in sharedCache.passwordSecret" -}}
{{- end -}}
{{ regexReplaceAll $form $url "${3}" | default 6379 }}
{{- end }}
