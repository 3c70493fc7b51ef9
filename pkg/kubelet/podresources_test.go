package kubelet

import (
	"context"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

type podLister struct {
	podresources.UnimplementedPodResourcesListerServer
	pods []*podresources.PodResources
}

func (l podLister) List(
	context.Context, *podresources.ListPodResourcesRequest,
) (*podresources.ListPodResourcesResponse, error) {
	return &podresources.ListPodResourcesResponse{PodResources: l.pods}, nil
}

func TestPodResourcesNeedNotBeMounted(t *testing.T) {
	paths := newPaths(t)
	if _, err := paths.ListPods(t.Context()); paths.HasPodResources() || err == nil {
		t.Errorf("HasPodResources is %t, and ListPods returns %v", paths.HasPodResources(), err)
	}
}

func TestListPodsTakesMoreThanGRPCsDefaultLimit(t *testing.T) {
	paths := newPaths(t)
	longName := strings.Repeat("n", 5<<20)
	server := grpc.NewServer()
	podresources.RegisterPodResourcesListerServer(server, podLister{pods: []*podresources.PodResources{{Name: longName}}})
	l := listen(t, paths.PodResources)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(l) })
	defer serving.Wait()
	defer server.Stop()

	if !paths.HasPodResources() {
		t.Error("the socket is not found")
	}
	pods, err := paths.ListPods(t.Context())
	if err != nil || len(pods) != 1 || pods[0].GetName() != longName {
		t.Errorf("got %d pods and %v", len(pods), err)
	}
}
