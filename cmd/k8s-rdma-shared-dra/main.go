// Command k8s-rdma-shared-dra is k8s-rdma-shared-dp with Dynamic Resource
// Allocation. It is a second binary because that API's libraries double the memory.
package main

import (
	"log/slog"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cli"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/dra"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
)

const name = "k8s-rdma-shared-dra"

// buildVersion is set by the linker.
var buildVersion string

func main() {
	cli.Program{
		Name: name, Version: buildVersion,
		DRA: func(k *kubelet.Kubelet, api *node.Client, folder *cdi.Folder, log *slog.Logger) daemon.FrontEnd {
			return dra.New(k, api, folder, log)
		},
		Classes: func(c *config.Config, o cli.ClassOptions) (string, error) { return dra.Classes(c, o.GPUs, o.GPUClass) },
	}.Main()
}
