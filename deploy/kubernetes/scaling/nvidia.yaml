apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: fleet-agent-nvidia
spec:
  scaleTargetRef: { name: fleet-agent-nvidia }
  minReplicaCount: 0
  maxReplicaCount: 8
  triggers:
    - type: prometheus
      metadata:
        # Whatever is not another vendor's, 'native' included.
        query: |
          sum(max by (arch) (fleet_unfinished_cells{pool="default",
            arch!~"cpu|gfx.*|[cr]dna.*|MI[0-9].*",
            arch!~"intel_.*|dg2|b[0-9]+|pvc|lnl|ptl|mtl|arl|rpl|alchemist|battlemage|xe.*|A770|Flex170"
          })) or vector(0)
