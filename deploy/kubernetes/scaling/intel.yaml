apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: fleet-agent-intel
spec:
  scaleTargetRef: { name: fleet-agent-intel }
  minReplicaCount: 0
  maxReplicaCount: 8
  triggers:
    - type: prometheus
      metadata:
        query: |
          sum(max by (arch) (fleet_unfinished_cells{pool="default",
            arch=~"intel_.*|dg2|b[0-9]+|pvc|lnl|ptl|mtl|arl|rpl|alchemist|battlemage|xe.*|A770|Flex170"
          })) or vector(0)
