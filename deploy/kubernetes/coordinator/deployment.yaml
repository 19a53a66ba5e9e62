apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleet-coordinator
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: &labels { app.kubernetes.io/name: fleet-coordinator }
  template:
    metadata:
      labels: *labels
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "7420" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: *labels }
      containers:
        - name: coordinator
          image: gpufleet
          # Cells must outwait a new GPU node and the pull of its image.
          args: [fleet-coordinator, --listen=0.0.0.0:7420, --no-agent-timeout=1200, --log-format=json]
          env:
            - name: FLEET_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: fleet-coordinator, key: database-url }
            # Replicas must share it, and a pod's own files do not last.
            - { name: FLEET_SECRETS_KEY, value: /etc/gpufleet/keys/secrets-key }
          ports:
            - { name: http, containerPort: 7420 }
          # It listens only once its migrations are through.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            # Until the Service has stopped sending it requests.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/gpufleet }
            - { name: tmp, mountPath: /tmp }
            - { name: keys, mountPath: /etc/gpufleet/keys, readOnly: true }
      volumes:
        - { name: state, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - { name: keys, secret: { secretName: fleet-coordinator } }
