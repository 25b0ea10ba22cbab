# kubectl apply --kustomize deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yml, service.yml, disruption-budget.yml]
configMapGenerator:  # its name holds a hash, so a changed topology rolls the workers
  - name: reprise-topology
    files: [topology.toml]
images:
  - {name: reprise, newName: registry.example.com/reprise, newTag: 0.1.0}
