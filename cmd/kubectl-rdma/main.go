// Command kubectl-rdma is a plugin of kubectl that shows the RDMA adapters of a whole cluster.
package main

import (
	"os"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubectl"
)

// buildVersion is set by the linker.
var buildVersion string

func main() { os.Exit(kubectl.Main(buildVersion)) }
