package dra

import (
	"fmt"
	"strings"
	"time"

	healthapi "k8s.io/kubelet/pkg/apis/dra-health/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// resendInterval is how often an unchanged report is sent again.
// It is well within the 30 s after which kubelet takes a device's health as unknown.
const resendInterval = 10 * time.Second

// A healthServer tells kubelet about every device, also a withdrawn one. kubelet
// shows that in the status of each pod that holds it.
type healthServer struct {
	healthapi.UnimplementedDRAResourceHealthServer
	front   *FrontEnd
	closing <-chan struct{}
}

func (h *healthServer) NodeWatchResources(
	_ *healthapi.NodeWatchResourcesRequest, stream healthapi.DRAResourceHealth_NodeWatchResourcesServer,
) error {
	for {
		o, replaced := h.front.offer.Get()
		report := &healthapi.NodeWatchResourcesResponse{Devices: h.healthOf(o.snapshot)}
		if err := stream.Send(report); err != nil {
			return err
		}
		// kubelet forgets the driver's report when the stream of any instance ends.
		// So while there is another instance, the report is sent again each time that the sockets have been checked.
		view, surveyed := h.front.kubelet.View()
		if !view.Peers(kubelet.DRA).Other {
			surveyed = nil
		}
		select {
		case <-stream.Context().Done():
			return nil
		case <-h.closing:
			return nil
		case <-surveyed:
		case <-replaced:
		case <-time.After(wake.Until(resendInterval)):
		}
	}
}

func (h *healthServer) healthOf(snapshot *pool.Snapshot) []*healthapi.DeviceHealth {
	const longestMessage = 250 // in characters, so that it fits the API's 1,024 bytes
	var all []*healthapi.DeviceHealth
	for _, p := range snapshot.Through(config.DRA) {
		name := grant.DRAPool(h.front.node.Name, p.Config.Resource())
		for _, d := range devicesOf(p) {
			health := healthapi.HealthStatus_UNHEALTHY
			if d.offered {
				health = healthapi.HealthStatus_HEALTHY
			}
			all = append(all, &healthapi.DeviceHealth{
				Device:          &healthapi.DeviceIdentifier{PoolName: name, DeviceName: d.name},
				Health:          health,
				LastUpdatedTime: time.Now().Unix(),
				Message:         fmt.Sprintf("%.*s", longestMessage, strings.ToValidUTF8(d.message, "?")),
			})
		}
	}
	return all
}
