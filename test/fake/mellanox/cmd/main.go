// Command cmd runs the stand-in for Mellanox's plugin in a pod.
package main

import (
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/mellanox"
)

func main() {
	flag.Parse() // as the original does, it exits at an unknown flag, and ignores any other argument
	stop, err := mellanox.Serve(&v1beta1.ContainerAllocateResponse{})
	if err != nil {
		log.Fatal(err)
	}
	defer stop()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	<-signals
}
