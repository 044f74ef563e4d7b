{{/*
The start of every pod's spec, which meets the restricted Pod Security profile.
Takes the root and the supplemental groups.
*/}}
{{- define "kiln.podSettings" -}}
{{- $root := first . -}}
serviceAccountName: {{ include "kiln.name" $root | quote }}
automountServiceAccountToken: false
enableServiceLinks: false
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
  {{- with $root.Values.runAsUser }}
  runAsUser: {{ int . }}
  runAsGroup: {{ int . }}
  fsGroup: {{ int . }}
  {{- end }}
  {{- with last . }}
  supplementalGroups: {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "kiln.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/*
The Secrets that a server reads, as YAML: the option that names each file, its Secret and its key.
*/}}
{{- define "kiln.serverFiles" -}}
{{- $tls := include "kiln.secretName" (list . .Values.tls.existingSecret "tls") -}}
{{- $bundled := not .Values.sharedCache.url -}}
tls-cert-file: { secret: {{ $tls }}, key: tls.crt }
tls-key-file: { secret: {{ $tls }}, key: tls.key }
tokens-file: { secret: {{ include "kiln.secretName" (list . .Values.auth.existingSecret "tokens") }}, key: tokens }
signing-key-file: { secret: {{ include "kiln.secretName" (list . .Values.signingKey.existingSecret "signing-key") }}, key: key }
{{- if or $bundled .Values.sharedCache.passwordSecret }}
shared-cache-password-file: { secret: {{ include "kiln.secretName" (list . .Values.sharedCache.passwordSecret "valkey") }}, key: password }
{{- end }}
{{- if $bundled }}
shared-cache-ca-file: { secret: {{ include "kiln.secretName" (list . .Values.valkey.tlsSecret "valkey-tls") }}, key: ca.crt }
{{- else if .Values.sharedCache.caSecret }}
shared-cache-ca-file: { secret: {{ quote .Values.sharedCache.caSecret }}, key: ca.crt }
{{- end }}
{{- end }}

{{/* The pod template of Kiln's servers. Takes the root, the component, and its values. */}}
{{- define "kiln.serverPod" -}}
{{- $root := first . }}
{{- $component := index . 1 }}
{{- $own := last . }}
{{- $values := $root.Values }}
{{- $server := $values.server }}
{{- $image := ternary $values.ascend.image $values.image (or $values.ascend.compile $values.ascend.pool.enabled) }}
{{- $files := include "kiln.serverFiles" $root | fromYaml }}
{{- $generated := include "kiln.generated" $root | fromJson }}
{{- $resources := deepCopy $own.resources }}
{{- $env := $own.env }}
{{- if $own.cards }}
{{- $resources = merge $resources (dict "limits" (dict $own.resourceName $own.cards)) }}
{{- end }}
{{- if $own.devicesFromAnnotation }}
{{- $field := dict "fieldPath" (printf "metadata.annotations['%s']" $own.resourceName) }}
{{- $env = append $env (dict "name" "ASCEND_VISIBLE_DEVICES" "valueFrom" (dict "fieldRef" $field)) }}
{{- end -}}
metadata:
  labels:
    {{- merge (include "kiln.componentSelector" (list $root $component) | fromYaml) $server.podLabels | toYaml | nindent 4 }}
  annotations:
    # Certificates and tokens are reloaded. A change of these needs new pods.
    checksum/secrets: {{ list $generated.signingKey $generated.password $generated.valkeyTls.ca | toJson | sha256sum | quote }}
    # The volumes are only a cache, which must not keep a node from being removed.
    cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    {{- with $server.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- include "kiln.podSettings" (list $root $own.supplementalGroups) | nindent 2 }}
  # The pause container then reaps what a killed worker leaves behind.
  shareProcessNamespace: true
  terminationGracePeriodSeconds: {{ add $server.drainSeconds 10 }}
  nodeSelector:
    {{- merge (dict "kubernetes.io/arch" "amd64") $own.nodeSelector | toYaml | nindent 4 }}
  {{- range $field, $value := merge (pick $own "tolerations" "affinity" "runtimeClassName" "schedulerName") (pick $server "priorityClassName") }}
  {{- if $value }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "kiln.componentSelector" (list $root $component) | nindent 10 }}
  containers:
    - name: kiln
      image: {{ printf "%s:%s" $image.repository ($image.tag | default $root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args:
        - serve
        - --listen={{ $server.listenHost }}:7420
        - --http={{ $server.listenHost }}:7421
        - --cache-dir=/var/cache/kiln
        - --cache-size={{ int $server.cacheGiB }}GiB
        - --memory-cache-size={{ int $server.memoryCacheMiB }}MiB
        - --drain-time={{ int $server.drainSeconds }}s
        - {{ $values.sharedCache.url | default (printf "rediss://%s:6379" (include "kiln.host" (list $root "valkey"))) | print "--shared-cache=" | quote }}
        {{- range keys $files | sortAlpha }}
        - --{{ . }}=/etc/kiln/{{ trimSuffix "-file" . }}
        {{- end }}
        {{- range $own.extraArgs }}
        - {{ quote . }}
        {{- end }}
      {{- with $env }}
      env:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      ports:
        - { name: grpc, containerPort: 7420 }
        - { name: https, containerPort: 7421 }
      # The kubelet's gRPC probe cannot do TLS.
      startupProbe:
        httpGet: { path: /healthz, port: https, scheme: HTTPS }
        periodSeconds: 1
        timeoutSeconds: 5
        failureThreshold: 150
      readinessProbe:
        httpGet: { path: /readyz, port: https, scheme: HTTPS }
        periodSeconds: 5
        timeoutSeconds: 5
      livenessProbe:
        httpGet: { path: /healthz, port: https, scheme: HTTPS }
        periodSeconds: 10
        timeoutSeconds: 10
        failureThreshold: 6
      resources:
        {{- merge $resources (dict "requests" (dict "ephemeral-storage" (printf "%dGi" (add $server.cacheGiB 1)))) | toYaml | nindent 8 }}
      terminationMessagePolicy: FallbackToLogsOnError
      {{- include "kiln.containerSecurity" . | nindent 6 }}
      volumeMounts:
        - { name: secrets, mountPath: /etc/kiln, readOnly: true }
        - { name: cache, mountPath: /var/cache/kiln }
        - { name: tmp, mountPath: /tmp }
        - { name: home, mountPath: /home/kiln }
  volumes:
    - name: secrets
      projected:
        defaultMode: 288 # 0440
        sources:
          {{- range $option, $file := $files }}
          - secret:
              name: {{ quote $file.secret }}
              items: [{ key: {{ $file.key }}, path: {{ trimSuffix "-file" $option }} }]
          {{- end }}
    - { name: cache, emptyDir: { sizeLimit: {{ add $server.cacheGiB 1 }}Gi } }
    # For Huawei's compiler, and for CANN's logs.
    - { name: tmp, emptyDir: {} }
    - { name: home, emptyDir: {} }
{{- end }}
