package grant

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestWhichDeviceIsAnAdapter(t *testing.T) {
	adapter, withoutKey := Adapter{Key: "a", Name: "mlx5_0"}, Adapter{Name: "mlx5_0"}
	for name, c := range map[string]struct {
		adapter Adapter
		device  rdma.Device
		want    bool
	}{
		"it has a new name":                {adapter: adapter, device: rdma.Device{Key: "a", Name: "mlx5_1"}, want: true},
		"another device has its name":      {adapter: adapter, device: rdma.Device{Key: "b", Name: "mlx5_0"}},
		"a software device with a new key": {adapter: adapter, device: rdma.Device{Key: "b", Name: "mlx5_0", Kind: rdma.Software}, want: true},
		"another software device":          {adapter: adapter, device: rdma.Device{Key: "b", Name: "rxe0", Kind: rdma.Software}},
		"without a key, the same name":     {adapter: withoutKey, device: rdma.Device{Key: "b", Name: "mlx5_0"}, want: true},
		"without a key, another name":      {adapter: withoutKey, device: rdma.Device{Key: "b", Name: "mlx5_1"}},
	} {
		if got := (Record{Adapters: []Adapter{c.adapter}}).Has(c.device); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
