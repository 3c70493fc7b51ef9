apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - configmap.yaml
  - daemonset.yaml
  - serviceaccount.yaml
