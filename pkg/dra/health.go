package dra

import (
	"fmt"
	"strings"
	"time"

	healthapi "k8s.io/kubelet/pkg/apis/dra-health/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// resendInterval is well within the 30 s after which kubelet takes a device's health as unknown.
const resendInterval = 10 * time.Second

// A healthServer tells kubelet about every device, also a withdrawn one. kubelet
// shows that in the status of each pod that holds it.
type healthServer struct {
	healthapi.UnimplementedDRAResourceHealthServer
	front   *FrontEnd
	closing <-chan struct{}
}

func (h *healthServer) NodeWatchResources(_ *healthapi.NodeWatchResourcesRequest, stream healthapi.DRAResourceHealth_NodeWatchResourcesServer) error {
	const longestMessage = 250 // in characters, so that it fits the API's 1,024 bytes
	for {
		o, replaced := h.front.offer.Get()
		response := &healthapi.NodeWatchResourcesResponse{}
		for _, p := range o.snapshot.Through(config.DRA) {
			for _, d := range devicesOf(p) {
				health := healthapi.HealthStatus_UNHEALTHY
				if d.offered {
					health = healthapi.HealthStatus_HEALTHY
				}
				response.Devices = append(response.Devices, &healthapi.DeviceHealth{
					Device: &healthapi.DeviceIdentifier{PoolName: poolName(h.front.node.Name, p.Config.Resource()), DeviceName: d.name},
					Health: health, LastUpdatedTime: time.Now().Unix(), Message: fmt.Sprintf("%.*s", longestMessage, strings.ToValidUTF8(d.message, "?")),
				})
			}
		}
		if err := stream.Send(response); err != nil {
			return err
		}
		// kubelet forgets the driver's report when the stream of any instance ends.
		view, surveyed := h.front.kubelet.View()
		if !view.Peers(kubelet.DRA).Other {
			surveyed = nil
		}
		select {
		case <-surveyed:
		case <-stream.Context().Done():
			return nil
		case <-h.closing:
			return nil
		case <-replaced:
		case <-time.After(wake.Until(resendInterval)):
		}
	}
}
