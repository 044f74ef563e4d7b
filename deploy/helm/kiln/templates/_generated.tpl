{{/*
Every generated secret, as JSON. Each is read back from the Secret that an earlier install left, and
made only if that is gone. The result is kept in the root, so that all templates see the same one.
What the user supplies is left empty.
*/}}
{{- define "kiln.generated" -}}
{{- if not (hasKey . "kilnGenerated") }}
{{- $values := .Values }}
{{- $bundled := not $values.sharedCache.url }}
{{- $made := dict "tls" dict "valkeyTls" dict }}

{{- if not $values.auth.existingSecret }}
{{- range list "client" "admin" }}
{{- $_ := set $made . (include "kiln.keptOrRandom" (list $ . "token")) }}
{{- end }}
{{- end }}
{{- if not $values.signingKey.existingSecret }}
{{- $_ := set $made "signingKey" (include "kiln.keptOrRandom" (list . "signing-key" "key")) }}
{{- end }}
{{- if and $bundled (not $values.sharedCache.passwordSecret) }}
{{- $_ := set $made "password" (include "kiln.keptOrRandom" (list . "valkey" "password")) }}
{{- end }}

{{- $forServers := not $values.tls.existingSecret }}
{{- $forValkey := and $bundled (not $values.valkey.tlsSecret) }}
{{- if or $forServers $forValkey }}
{{- $kept := include "kiln.kept" (list . "ca") | fromJson }}
{{- $ca := "" }}
{{- if $kept.data }}
{{- $ca = buildCustomCert (get $kept.data "tls.crt") (get $kept.data "tls.key") }}
{{- else }}
{{- /* ECDSA, whose handshakes cost a server far less than RSA's. */}}
{{- $ca = genCAWithKey (printf "%s CA" (include "kiln.name" .)) (max 3650 $values.tls.validityDays | int) (genPrivateKey "ecdsa") }}
{{- end }}
{{- $_ := set $made "ca" (dict "cert" $ca.Cert "key" $ca.Key) }}
{{- if $forServers }}
{{- /* The pool's names are there from the start, and localhost is for kubectl port-forward. */}}
{{- $names := list }}
{{- range list "compile" "ascend" }}
{{- $host := include "kiln.host" (list $ .) }}
{{- $names = concat $names (list $host (print $host ".cluster.local") (trimSuffix ".svc" $host) (include "kiln.componentName" (list $ .))) }}
{{- end }}
{{- $names = concat $names (list "localhost") $values.tls.extraNames }}
{{- $_ := set $made "tls" (include "kiln.certificate" (list . "tls" $names $ca) | fromJson) }}
{{- end }}
{{- if $forValkey }}
{{- $names := list (include "kiln.host" (list . "valkey")) }}
{{- $_ := set $made "valkeyTls" (include "kiln.certificate" (list . "valkey-tls" $names $ca) | fromJson) }}
{{- end }}
{{- end }}
{{- $_ := set . "kilnGenerated" $made }}
{{- end }}
{{- toJson .kilnGenerated }}
{{- end }}

{{/* Takes the root and a suffix. That Secret of this release as JSON, or an empty object. */}}
{{- define "kiln.kept" -}}
{{- $root := first . -}}
{{ lookup "v1" "Secret" $root.Release.Namespace (printf "%s-%s" (include "kiln.name" $root) (index . 1)) | toJson }}
{{- end }}

{{/* Takes the root, a Secret's suffix and a key. */}}
{{- define "kiln.keptOrRandom" -}}
{{ include "kiln.kept" . | fromJson | dig "data" (last .) "" | b64dec | default (randAlphaNum 48) }}
{{- end }}

{{/*
Takes the root, a Secret's suffix, DNS names and the authority. The certificate as JSON: the kept
one, unless it was made for other names, another lifetime or by another authority.
*/}}
{{- define "kiln.certificate" -}}
{{- $names := index . 2 }}
{{- $ca := last . }}
{{- $days := int (first .).Values.tls.validityDays }}
{{- $request := list $names $days $ca.Cert | toJson | sha256sum }}
{{- $kept := include "kiln.kept" . | fromJson }}
{{- $result := dict "request" $request "ca" $ca.Cert }}
{{- if eq $request (dig "metadata" "annotations" "checksum/request" "" $kept) }}
{{- $result = merge $result (dict "cert" (get $kept.data "tls.crt" | b64dec) "key" (get $kept.data "tls.key" | b64dec)) }}
{{- else }}
{{- $new := genSignedCertWithKey "kiln" (list "127.0.0.1") $names $days $ca (genPrivateKey "ecdsa") }}
{{- $result = merge $result (dict "cert" $new.Cert "key" $new.Key) }}
{{- end }}
{{- toJson $result }}
{{- end }}

{{/* Takes root, suffix and data, and optionally namespace, type and request. Empty values are left out. */}}
{{- define "kiln.secret" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "kiln.secretName" (list .root "" .suffix) }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  labels:
    {{- include "kiln.labels" .root | nindent 4 }}
  {{- with .request }}
  annotations:
    checksum/request: {{ quote . }}
  {{- end }}
type: {{ .type | default "Opaque" }}
data:
  {{- range $key, $value := .data }}
  {{- if $value }}
  {{ $key }}: {{ b64enc $value | quote }}
  {{- end }}
  {{- end }}
{{- end }}
