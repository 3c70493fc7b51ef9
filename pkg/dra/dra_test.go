package dra_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

const (
	ib            = apiserver.NodeName + "/rdma-ib"
	first, second = "0000-13-00-0", "0000-14-00-0"
	plainGrant    = `"health": {"gracePeriodSeconds": 0}, "envPresets": "nccl", "deviceFiles": "uverbs"`
	perDevice     = `"allocationMode": "perDevice", ` + plainGrant
)

// newNode has the pool rdma/ib, with more keys.
func newNode(t *testing.T, adapters int, more string) *simnode.Daemon {
	t.Helper()
	t.Parallel()
	r := simnode.New(t, adapters).WithDRA()
	r.WatchRegistry()
	configure(r, more)
	return r
}

// configure serves the pool through both APIs, unless the keys say otherwise.
func configure(r *simnode.Daemon, more string) {
	if !strings.Contains(more, "apis") {
		more = `"apis": ["devicePlugin", "dra"], ` + more
	}
	r.Configure(simnode.Entry("ib", 3, more))
}

func TestDevicePluginServesWithoutTheAPIServerOrACDIFolder(t *testing.T) {
	r := newNode(t, 1, "")
	r.API.Answer(http.StatusServiceUnavailable)
	r.Write("/var/run/cdi", "not a folder")
	r.Start()
	r.Await("slots", func() bool { return len(r.Kubelet.State("rdma/ib").Healthy()) == 3 })
	r.AwaitReadiness("CDI spec")
	r.Delete("/var/run/cdi")
	r.AwaitReadiness("has not reached the API server")
	r.API.Answer(http.StatusOK)
	r.AwaitReadiness("")
	r.AwaitDevices("all")
}

func TestStopEndsEveryPartAtAnyMomentOfTheStart(t *testing.T) {
	r := newNode(t, 2, perDevice)
	r.Configure(simnode.Entry("ib", 3, ""), simnode.Entry("labelled", 3, `"nodeSelector": {"a": "b"}`))
	r.Options.StateDir = "/run/state"
	r.Options.HTTPAddress = "127.0.0.1:0"
	r.Options.NotifySocket = r.Path("systemd")
	r.Options.ReportToNode = true
	for delay := time.Duration(0); delay < 300*time.Millisecond; delay += delay/3 + 20*time.Microsecond {
		ctx, cancel := context.WithTimeout(t.Context(), delay)
		ended := make(chan error, 1)
		go func() { ended <- daemon.Run(ctx, r.Options) }()
		r.Await(fmt.Sprint("the end of a daemon that was stopped after ", delay), func() bool { return len(ended) > 0 })
		cancel()
		rig.Must(t, <-ended)
	}
}
