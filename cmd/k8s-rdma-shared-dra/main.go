// Command k8s-rdma-shared-dra is k8s-rdma-shared-dp with Dynamic Resource
// Allocation. It is a second binary because that API's libraries double the memory.
package main

import (
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/cli"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/dra"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
)

const name = "k8s-rdma-shared-dra"

// buildVersion is set by the linker.
var buildVersion string

func main() {
	cli.Program{
		Name: name, Version: buildVersion,
		DRA: func(o daemon.Options) daemon.FrontEnd {
			return dra.New(dra.Options{HostRoot: o.HostRoot, KubeletRoot: o.KubeletRoot, NodeName: o.NodeName, Kubeconfig: o.Kubeconfig, Log: o.Log})
		},
		Classes: func(c *config.Config, o cli.ClassOptions) (string, error) { return dra.Classes(c, o.GPUs, o.GPUClass) },
	}.Main()
}
