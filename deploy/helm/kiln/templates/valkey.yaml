{{- if not .Values.sharedCache.url }}
{{- $valkey := .Values.valkey }}
{{- $made := include "kiln.generated" . | fromJson }}
{{- $selector := include "kiln.componentSelector" (list . "valkey") }}
{{- $memory := printf "%dMi" (div (mul $valkey.maxMemoryMiB 3) 2) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kiln.metadata" (list . "valkey") | nindent 2 }}
spec:
  replicas: 1
  # Two at once would each grant leases.
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
      annotations:
        checksum/secrets: {{ list $made.password $made.valkeyTls | toJson | sha256sum | quote }}
    spec:
      {{- include "kiln.podSettings" (list . list) | nindent 6 }}
      {{- range $field, $value := merge (pick $valkey "nodeSelector" "tolerations") (pick .Values.server "priorityClassName") }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: valkey
          image: {{ quote $valkey.image }}
          # The password reaches Valkey as a hash on its input: in no argument, and never as syntax.
          # It is trimmed as Kiln trims it.
          command:
            - sh
            - -ec
            - |
              password=$(sed "s/^$(printf '\357\273\277')//; s/^[[:space:]]*//; s/[[:space:]]*$//; /^$/d" /etc/valkey/password)
              hash=$(printf %s "$password" | sha256sum | cut -c1-64)
              exec valkey-server - <<EOF
              user default on #$hash ~kiln:* &kiln:* +@all -@dangerous +info
              port 0
              tls-port 6379
              tls-cert-file /etc/valkey/tls.crt
              tls-key-file /etc/valkey/tls.key
              tls-auth-clients no
              maxmemory {{ int $valkey.maxMemoryMiB }}mb
              maxmemory-policy allkeys-lru
              save ""
              EOF
          ports:
            - { name: valkey, containerPort: 6379 }
          readinessProbe:
            tcpSocket: { port: valkey }
            periodSeconds: 5
          resources:
            requests: { cpu: {{ quote $valkey.cpuRequest }}, memory: {{ $memory }} }
            limits: { memory: {{ $memory }} }
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "kiln.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: secrets, mountPath: /etc/valkey, readOnly: true }
      volumes:
        - name: secrets
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret:
                  name: {{ include "kiln.secretName" (list . .Values.sharedCache.passwordSecret "valkey") }}
                  items: [{ key: password, path: password }]
              - secret:
                  name: {{ include "kiln.secretName" (list . $valkey.tlsSecret "valkey-tls") }}
                  items: [{ key: tls.crt, path: tls.crt }, { key: tls.key, path: tls.key }]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "kiln.metadata" (list . "valkey") | nindent 2 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - { name: valkey, port: 6379, targetPort: valkey, appProtocol: tls }
{{- end }}
