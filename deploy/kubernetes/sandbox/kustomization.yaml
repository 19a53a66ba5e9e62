# Lets agents use bubblewrap, which makes namespaces and mounts /proc. Ubuntu nodes also need deploy/apparmor.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # Kubernetes and NVIDIA's toolkit cover parts of /proc, and the kernel gives a sandbox its own only while a whole one
  # is mounted somewhere, and not read-only. The agent's account cannot enter /root. `procMount: Unmasked` would leave
  # the toolkit's mounts, and needs `hostUsers: false`, under which no pod is in the node's render group.
  - target: { kind: Deployment, labelSelector: app.kubernetes.io/name=fleet-agent }
    patch: |
      - { op: add, path: /spec/template/spec/securityContext/seccompProfile, value: { type: Unconfined } }
      - { op: add, path: /spec/template/spec/securityContext/appArmorProfile, value: { type: Unconfined } }
      - { op: add, path: /spec/template/spec/volumes/-, value: { name: proc, hostPath: { path: /proc } } }
      - { op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: { name: proc, mountPath: /root/proc } }
