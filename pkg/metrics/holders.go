package metrics

import (
	"context"
	"os"
	"time"

	"google.golang.org/grpc"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/unixsocket"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// holders reports which container holds which device. Allocate does not tell.
func (s sink) holders(socket string, snapshot *pool.Snapshot) {
	if _, err := os.Stat(socket); err != nil {
		return
	}
	pods, err := listPods(socket)
	s.flag(podResourcesUp, err == nil)
	// kubelet lists each slot by itself, and a pod beside its successor of the same name.
	series := map[[5]string]bool{}
	for _, pod := range pods {
		for _, container := range pod.GetContainers() {
			for _, held := range container.GetDevices() {
				for _, device := range devicesOf(snapshot.Pool(held.GetResourceName()), held.GetDeviceIds()) {
					series[[...]string{held.GetResourceName(), device, pod.GetNamespace(), pod.GetName(), container.GetName()}] = true
				}
			}
		}
	}
	for labels := range series {
		s.gauge(containerDevice, 1, labels[:]...)
	}
}

func devicesOf(p *pool.Pool, ids []string) []string {
	if p == nil {
		return nil
	}
	var names []string
	for _, id := range ids {
		grant, _ := p.Grant([]string{id}) // a slot whose device is gone holds nothing
		for _, m := range grant.Members {
			names = append(names, m.Device.Name)
		}
	}
	return names
}

func listPods(socket string) ([]*podresources.PodResources, error) {
	const (
		timeout  = 2 * time.Second
		maxBytes = 16 << 20
	)
	conn, err := unixsocket.GRPC(socket)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	list, err := podresources.NewPodResourcesListerClient(conn).List(ctx, &podresources.ListPodResourcesRequest{}, grpc.MaxCallRecvMsgSize(maxBytes))
	return list.GetPodResources(), err
}
