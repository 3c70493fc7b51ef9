package kubelet

import (
	"context"
	"os"

	"google.golang.org/grpc"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// HasPodResources reports whether the socket of kubelet's pod-resources API is there. A deployment need not mount it.
func (p Paths) HasPodResources() bool {
	_, err := os.Stat(p.PodResources)
	return err == nil
}

// ListPods asks kubelet's pod-resources API which devices and claims each running pod has.
func (p Paths) ListPods(ctx context.Context) ([]*podresources.PodResources, error) {
	const maxBytes = 16 << 20
	conn, err := GRPC(p.PodResources)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	client := podresources.NewPodResourcesListerClient(conn)
	list, err := client.List(ctx, &podresources.ListPodResourcesRequest{}, grpc.MaxCallRecvMsgSize(maxBytes))
	return list.GetPodResources(), err
}
