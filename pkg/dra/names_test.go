package dra

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

func TestNamesAreDNSLabelsThatStayAndDoNotCollide(t *testing.T) {
	for got, want := range map[string]string{
		deviceName("0000:3b:00.0"): "0000-3b-00-0", deviceName("0000:3b:00.0-sf88"): "0000-3b-00-0-sf88", deviceName("rxe-eth0"): "rxe-eth0-94ce4bf4",
		className("rdma/ib"): "rdma-ib", className("example.com/A_b"): "example-com-a-b-29340de3",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	seen := map[string]bool{}
	for _, resource := range []string{"a/b-c", "a-b/c", "a.b/c", "a/B-c", "a/b_c", strings.Repeat("p", 244) + "/a", strings.Repeat("p", 244) + "/b"} {
		name := className(resource)
		if seen[name] || len(content.IsDNS1123Label(name)) > 0 || len(poolName(strings.Repeat("n", 253), resource)) > 253 {
			t.Errorf("%s becomes %s", resource, name)
		}
		seen[name] = true
	}
}

func TestClassesSayWhyThereIsNone(t *testing.T) {
	for want, c := range map[string]struct {
		pool config.Pool
		gpus int
	}{
		"no pool is for DRA":  {config.Pool{APIs: []config.API{config.DevicePlugin}}, 0},
		"perDevice":           {config.Pool{APIs: []config.API{config.DRA}}, 1},
		"stall the scheduler": {config.Pool{PerDevice: true}, 5},
	} {
		if _, err := Classes(&config.Config{Pools: []config.Pool{c.pool}}, c.gpus, "gpu"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
