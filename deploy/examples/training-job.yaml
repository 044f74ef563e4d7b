# Two nodes of a training job that compile through the release `kiln`. Its namespace must be the
# release's, or one of the chart's clientNamespaces: those have the Secret kiln-client.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completions: 2
  parallelism: 2
  completionMode: Indexed
  template:
    spec:
      subdomain: train
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: train
          # Yours, with Kiln's Python package, and a train.py that calls
          # torch.compile(model, backend="kiln").
          image: registry.example.com/train:1
          # For MindSpore: [kiln, mindspore, --, python, train.py]
          command:
            - torchrun
            - --nnodes=2
            - --nproc-per-node=8
            - --node-rank=$(NODE_RANK)
            - --master-addr=train-0.train
            - train.py
          env:
            - name: NODE_RANK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            # The headless Service, whose name stands for every replica.
            - name: KILN_SERVER
              valueFrom:
                secretKeyRef: { name: kiln-client, key: server }
            - { name: KILN_TLS_CA_FILE, value: /etc/kiln/ca.crt }
            - { name: KILN_TOKEN_FILE, value: /etc/kiln/token }
            # Jobs take turns on a server, and its log names them. The rank comes from torchrun.
            - name: KILN_JOB
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['job-name']
            # Compile in the pod while no replica answers.
            - { name: KILN_FALLBACK, value: local }
            - { name: HOME, value: /tmp }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: kiln, mountPath: /etc/kiln, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: kiln
          secret: { secretName: kiln-client, defaultMode: 288 } # 0440
        - { name: tmp, emptyDir: {} }
---
# Gives the first node the name train-0.train.
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { job-name: train }
