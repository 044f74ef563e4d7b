{{- $made := include "kiln.generated" . | fromJson }}
{{- $pool := .Values.ascend.pool.enabled }}

{{- /* For the servers and Valkey. No pod mounts the authority's key. */}}
{{- with $made.ca }}
{{- include "kiln.secret" (dict "root" $ "suffix" "ca" "type" "kubernetes.io/tls" "data" (dict "tls.crt" .cert "tls.key" .key)) }}
{{- end }}
{{- range $suffix, $tls := dict "tls" $made.tls "valkey-tls" $made.valkeyTls }}
{{- with $tls }}
{{- include "kiln.secret" (dict "root" $ "suffix" $suffix "type" "kubernetes.io/tls" "request" .request "data" (dict "tls.crt" .cert "tls.key" .key "ca.crt" .ca)) }}
{{- end }}
{{- end }}
{{- with $made.signingKey }}
{{- include "kiln.secret" (dict "root" $ "suffix" "signing-key" "data" (dict "key" .)) }}
{{- end }}
{{- with $made.password }}
{{- include "kiln.secret" (dict "root" $ "suffix" "valkey" "data" (dict "password" .)) }}
{{- end }}

{{- $ca := $made.tls.ca }}
{{- with .Values.tls.existingSecret }}
{{- $ca = $.Values.tls.ca | default (lookup "v1" "Secret" $.Release.Namespace . | dig "data" "ca.crt" "" | b64dec) }}
{{- if not $ca }}
{{- fail (printf "clients could not trust the servers: the Secret %s is missing or has no ca.crt, so pass --set-file tls.ca=FILE" .) }}
{{- end }}
{{- end }}

{{- if not .Values.auth.existingSecret }}
{{- $roles := ternary "compile,execute" "compile" (or $pool .Values.auth.ranksMayExecute) }}
{{- $tokens := printf "%s %s ranks\n%s compile,execute,admin admin\n" $made.client $roles $made.admin }}
{{- include "kiln.secret" (dict "root" . "suffix" "tokens" "data" (dict "tokens" $tokens)) }}
{{- include "kiln.secret" (dict "root" . "suffix" "admin" "data" (dict "token" $made.admin "ca.crt" $ca)) }}
{{- end }}

{{- /* All that a rank needs, and no more. */}}
{{- $client := dict "server" (printf "%s:7420" (include "kiln.host" (list . "compile"))) "token" $made.client "ca.crt" $ca }}
{{- if $pool }}
{{- $_ := set $client "ascend-server" (printf "%s:7420" (include "kiln.host" (list . "ascend"))) }}
{{- end }}
{{- range prepend .Values.clientNamespaces .Release.Namespace | uniq }}
{{- include "kiln.secret" (dict "root" $ "suffix" "client" "namespace" . "data" $client) }}
{{- end }}
