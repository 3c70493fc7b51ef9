// Command k8s-rdma-shared-dp is a Kubernetes device plugin that lets many pods
// share a node's InfiniBand and RoCE adapters.
package main

import "github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cli"

const name = "k8s-rdma-shared-dp"

// buildVersion is set by the linker.
var buildVersion string

func main() { cli.Program{Name: name, Version: buildVersion}.Main() }
