// Command cmd runs the stand-in for Mellanox's plugin in a pod.
package main

import (
	"flag"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/mellanox"
)

func main() {
	pattern := flag.String("grant", "", "give each container the device files that match this pattern, and no variable")
	flag.Parse() // as the original does, it exits at an unknown flag, and ignores any other argument
	var grant v1beta1.ContainerAllocateResponse
	files, _ := filepath.Glob(*pattern)
	for _, file := range files {
		grant.Devices = append(grant.Devices, &v1beta1.DeviceSpec{HostPath: file, ContainerPath: file, Permissions: "rwm"})
	}
	stop, err := mellanox.Serve(&grant)
	if err != nil {
		log.Fatal(err)
	}
	defer stop()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	<-signals
}
