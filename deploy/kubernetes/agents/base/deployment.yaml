# What the vendors' agents share. It names no replicas, which are the scaler's to set.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleet-agent
  labels: &labels { app.kubernetes.io/name: fleet-agent }
spec:
  # A new pod may need the GPU that an old one holds.
  strategy:
    rollingUpdate: { maxUnavailable: 1, maxSurge: 0 }
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "7421" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 360
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: agent
          image: gpufleet
          args:
            - fleet-agent
            - --ephemeral
            - --token-file=/run/secrets/gpufleet/token
            - --finish-seconds=300
            - --listen=0.0.0.0:7421
            - --log-format=json
          env:
            - { name: FLEET_URL, value: "http://fleet-coordinator:7420" }
            # A quarantine is to outlast the pod.
            - { name: FLEET_HOST, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
          ports:
            - { name: http, containerPort: 7421 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 10
          resources:
            requests: { cpu: "4", memory: 16Gi }
            limits: { memory: 32Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: token, mountPath: /run/secrets/gpufleet, readOnly: true }
            - { name: state, mountPath: /var/lib/gpufleet }
            - { name: tmp, mountPath: /tmp }
            - { name: shm, mountPath: /dev/shm }
      volumes:
        - { name: token, secret: { secretName: fleet-agent } }
        - { name: state, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - { name: shm, emptyDir: { medium: Memory } }
