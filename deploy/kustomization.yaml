apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: antiphon}
    includeSelectors: true
resources:
  - workers.yaml
  - scaling.yaml
images:
  - name: antiphon
    newName: registry.example.com/antiphon
    newTag: "0.1.0"
configMapGenerator:
  - name: antiphon-agent
    files: [agent.py]
  - name: antiphon-settings
    envs: [settings.env]
