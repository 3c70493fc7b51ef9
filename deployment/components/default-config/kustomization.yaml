# Offers every InfiniBand and RoCE adapter. It replaces a ConfigMap rdma-devices that is already there.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [configmap.yaml]
