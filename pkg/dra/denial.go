package dra

import (
	"cmp"
	"errors"
	"net/http"
	"path"

	"k8s.io/client-go/kubernetes"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
)

var errDenied = errors.New("the plugin may not list and watch ResourceSlices: " + rights)

// A denialSpy notices that the library may not read its slices, about which it says nothing.
// The library makes one such request at a time.
type denialSpy struct {
	http.RoundTripper
	front *FrontEnd
	retry *node.Retry
}

func (f *FrontEnd) sliceClient() (kubernetes.Interface, error) {
	config, connections, err := f.node.Connect()
	if err != nil {
		return nil, err
	}
	spy := denialSpy{cmp.Or(connections.Transport, http.DefaultTransport), f, node.NewRetry(f.log, "the watch of ResourceSlices", "cannot follow ResourceSlices")}
	return kubernetes.NewForConfigAndClient(config, &http.Client{Transport: spy})
}

func (s denialSpy) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPost && s.front.denied.Load() { // the library would never see the slice, and make it again and again
		return nil, errors.Join(errDenied, request.Body.Close())
	}
	response, err := s.RoundTripper.RoundTrip(request)
	switch {
	case err != nil || request.Method != http.MethodGet || path.Base(request.URL.Path) != "resourceslices":
	case response.StatusCode == http.StatusForbidden:
		s.front.denied.Store(true)
		s.retry.Failed(errDenied)
	case response.StatusCode == http.StatusOK && request.URL.Query().Has("watch"):
		s.front.denied.Store(false)
		s.retry.Succeeded()
	}
	return response, err
}
