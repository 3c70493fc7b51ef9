// Command kubectl-rdma is a plugin of kubectl that shows and tests the RDMA adapters of a whole cluster.
package main

import (
	"os"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubectl"
)

// The linker sets these for a release.
var (
	buildVersion string
	testImage    = "localhost/k8s-rdma-shared-dp-test:dev"
)

func main() { os.Exit(kubectl.Main(kubectl.Build{Version: buildVersion, TestImage: testImage})) }
