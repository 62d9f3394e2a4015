# kubectl apply -k THIS_FOLDER. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gpureel
resources:
  - namespace.yaml
  - daemonset.yaml
images:
  - name: gpureel
    newName: localhost/gpureel # or where you have pushed it
    newTag: 0.2.0
configMapGenerator:
  - name: gpureel
    files: [gpureeld.conf]
