package node

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestCloseEndsTheRequestsThatAreOpen(t *testing.T) {
	api := apiserver.Start(t, nil)
	client := Client{Name: apiserver.NodeName, Kubeconfig: api.Kubeconfig}
	client.Close() // it has not connected yet

	ignore := func(map[string]string) {}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = client.follow(t.Context(), ignore, client.Close) // how a broken watch ends is up to client-go
	}()
	rig.Await(t, "the end of the watch", func() bool {
		select {
		case <-ended:
			return true
		default:
			return false
		}
	})
}
