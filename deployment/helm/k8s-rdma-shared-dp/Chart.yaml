apiVersion: v2
name: k8s-rdma-shared-dp
description: Share a node's InfiniBand and RoCE adapters among pods
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.22.0-0"
home: https://github.com/k8srdmashareddp/k8s-rdma-shared-dp
