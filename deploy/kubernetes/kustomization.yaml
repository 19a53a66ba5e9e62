# Copy this folder, name your images, and drop what you do not need. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gpufleet
resources:
  - coordinator
  - agents/nvidia
  - agents/amd
  - agents/intel
  - scaling
components: [sandbox] # Without it, agents start only with FLEET_ALLOW_UNCONFINED=1.
images:
  - { name: gpufleet, newName: registry.example.com/gpufleet, newTag: 0.1.0 }
  - { name: gpufleet-nvidia, newName: registry.example.com/gpufleet-nvidia, newTag: 0.1.0 }
  - { name: gpufleet-amd, newName: registry.example.com/gpufleet-amd, newTag: 0.1.0 }
  - { name: gpufleet-intel, newName: registry.example.com/gpufleet-intel, newTag: 0.1.0 }
