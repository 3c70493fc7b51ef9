# It needs the ConfigMap rdma-devices: your own, or that of the component default-config.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - daemonset.yaml
  - serviceaccount.yaml
