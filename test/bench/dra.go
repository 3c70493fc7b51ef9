package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

const (
	draBinary = "/bin/k8s-rdma-shared-dra"
	// onePool is the DRA pool of rdma/one.
	onePool = apiserver.NodeName + "/rdma-one"
)

// awaitSlice polls, which adds up to a millisecond.
func (b *bench) awaitSlice(devices int) error {
	for began := time.Now(); len(b.api.Devices(onePool)) != devices; time.Sleep(time.Millisecond) {
		if time.Since(began) > *limit {
			return errNever
		}
	}
	return nil
}

func deviceWithdrawn(b *bench) ([]float64, error) {
	if err := b.awaitSlice(1); err != nil {
		return nil, err
	}
	time.Sleep(rest)
	began := time.Now()
	b.host.Remove("mlx5_0")
	err := b.awaitSlice(0)
	took := time.Since(began)
	b.host.Add(fakehost.GPUNode(8)[0])
	return milliseconds(took), err
}

// slicesDeleted does what kubelet does when it starts.
func slicesDeleted(b *bench) ([]float64, error) {
	if err := b.awaitSlice(1); err != nil {
		return nil, err
	}
	began := time.Now()
	b.api.With((*apiserver.Objects).DeleteSlices)
	err := b.awaitSlice(1)
	return milliseconds(time.Since(began)), err
}

// prepare includes a new connection from the stand-in kubelet, and the read of the claim.
func prepare(b *bench) ([]float64, error) {
	if err := b.awaitSlice(1); err != nil {
		return nil, err
	}
	b.api.Allocate("claim", onePool, "all")
	return roundTrip(func() error {
		results, err := b.kubelet.Prepare("claim")
		if text := results["claim"].GetError(); text != "" {
			return errors.New(text)
		}
		return err
	})
}

// unprepare is one call for many claims. Their files are empty, since it does not read them.
func unprepare(b *bench) ([]float64, error) {
	if err := b.awaitSlice(1); err != nil {
		return nil, err
	}
	var claims []string
	for i := range 3000 {
		claims = append(claims, strconv.Itoa(i))
		b.host.Write("/var/run/cdi/k8s-rdma-shared-dp-claim-"+string(grant.ClaimIDOf(claims[i]))+".json", "")
	}
	time.Sleep(rest)
	began := time.Now()
	err := b.kubelet.Unprepare(claims...)
	return milliseconds(time.Since(began)), err
}
