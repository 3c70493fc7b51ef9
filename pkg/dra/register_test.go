package dra_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestEachOutageOfKubeletEndsReadinessAndIsLogged(t *testing.T) {
	r := newNode(t, 1, `"apis": "dra"`)
	r.Start()
	r.AwaitReadiness("")
	removeRegistry := func() { rig.Must(t, os.Rename(r.Kubelet.Registry(), r.Path("away"))) }
	for i, outage := range []func(){r.Kubelet.Stop, removeRegistry} {
		r.ExpectLogged("registered the DRA driver", i+1)
		outage()
		r.AwaitReadiness("the DRA driver is not registered with kubelet")
		r.ExpectLogged("the DRA driver is not registered, and will keep trying", i+1)
		r.Kubelet.Restart()
		r.AwaitReadiness("")
	}
}

func TestDriverKeepsOneSocketAndRenewsItOnlyForAReason(t *testing.T) {
	r := newNode(t, 1, `"apis": "dra"`)
	sockets := func() []string {
		paths, _ := filepath.Glob(r.Kubelet.Registry() + "/rdma-dra-*")
		return paths
	}
	awaitSocket := func(serial int) {
		t.Helper()
		r.Await(fmt.Sprint("the socket number ", serial), func() bool {
			paths := sockets()
			return len(paths) == 1 && strings.HasSuffix(paths[0], fmt.Sprintf(".%d.sock", serial))
		})
		r.AwaitReadiness("")
	}
	r.Start()
	awaitSocket(1)
	r.HangUp()
	awaitSocket(2)
	rig.Must(t, os.Remove(sockets()[0]))
	awaitSocket(3)
}
