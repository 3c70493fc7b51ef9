package grant

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	poolName    = "k8s-rdma-shared-dp/rdma=rdma_ib"
	memlockName = "k8s-rdma-shared-dp/hook=rdma_ib:memlock:1024"
	// These keys are those of rdma/ib.
	receiptOfIB = "k8s-rdma-shared-dp/grant-be15338e1a"
	cdiOfIB     = "cdi.k8s.io/k8s-rdma-shared-dp_be15338e1aa2545a"
)

var (
	twoAdapters = []Adapter{{Key: "b", Name: "mlx5_2"}, {Key: "a", Name: "mlx5_10"}}
	someFiles   = []string{"/dev/infiniband/uverbs2"}
	someEnv     = map[string]string{"RDMA_DEVICES_RDMA_IB": "mlx5_2,mlx5_10"}
)

func TestAnAnswerGivesFilesOrCDINamesAndDecodesToItsRecord(t *testing.T) {
	const receipt = `{"boot":"first","adapters":{"a":"mlx5_10","b":"mlx5_2"},"missing":1}`
	for name, c := range map[string]struct {
		useCDI bool
		hooks  []string
		want   Answer
	}{
		"files": {want: Answer{Files: someFiles, Annotations: map[string]string{receiptOfIB: receipt}}},
		"files and the hook": {hooks: []string{memlockName}, want: Answer{
			Files: someFiles, CDINames: []string{memlockName}, Annotations: map[string]string{receiptOfIB: receipt, cdiOfIB: memlockName},
		}},
		"CDI and the hook": {useCDI: true, hooks: []string{memlockName}, want: Answer{
			CDINames: []string{poolName, memlockName}, Annotations: map[string]string{receiptOfIB: receipt, cdiOfIB: poolName + "," + memlockName},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			record := Record{
				Resource: "rdma/ib", Boot: "first", Adapters: twoAdapters, Missing: 1,
				Files: someFiles, DeviceNames: []string{poolName}, HookNames: c.hooks, Env: someEnv,
			}
			answer := record.Answer(c.useCDI)
			c.want.Env = someEnv
			if diff := cmp.Diff(c.want, answer); diff != "" {
				t.Error(diff)
			}

			if c.useCDI {
				record.Files = nil
			} else {
				record.DeviceNames = nil
			}
			if diff := cmp.Diff(record, answer.Record("rdma/ib")); diff != "" {
				t.Error(diff)
			}
			answer.CDINames = nil
			if diff := cmp.Diff(record, answer.Record("rdma/ib")); diff != "" {
				t.Error("as an old kubelet stores it:", diff)
			}
		})
	}
}

func TestTheAnswersOfOtherReleasesAndPluginsOpen(t *testing.T) {
	byName := []Adapter{{Name: "mlx5_2"}, {Name: "mlx5_10"}}
	for name, c := range map[string]struct {
		answer  Answer
		want    Record
		hasKeys bool
	}{
		"a receipt of 3488db8": {
			answer:  Answer{Annotations: map[string]string{receiptOfIB: `{"adapters": {"a": "mlx5_10", "b": "mlx5_2"}, "requested": 2}`}},
			want:    Record{Adapters: twoAdapters},
			hasKeys: true,
		},
		"a receipt that names its version": {
			answer:  Answer{Annotations: map[string]string{receiptOfIB: `{"version": 1, "adapters": {"a": "mlx5_10", "b": "mlx5_2"}}`}},
			want:    Record{Adapters: twoAdapters},
			hasKeys: true,
		},
		"a receipt of a later version": {
			answer: Answer{Env: someEnv, Annotations: map[string]string{receiptOfIB: `{"version": 2, "adapters": {"a": "b"}}`}},
			want:   Record{Env: someEnv, Adapters: byName},
		},
		"no receipt": {answer: Answer{Env: someEnv}, want: Record{Env: someEnv, Adapters: byName}},
		"Mellanox's plugin": {
			answer: Answer{Annotations: map[string]string{"cdi.k8s.io/nvidia.com_net-rdma": "nvidia.com/net-rdma=a,nvidia.com/net-rdma=b"}},
			want:   Record{DeviceNames: []string{"nvidia.com/net-rdma=a", "nvidia.com/net-rdma=b"}},
		},
	} {
		got := c.answer.Record("rdma/ib")
		c.want.Resource = "rdma/ib"
		if diff := cmp.Diff(c.want, got); diff != "" || got.HasKeys() != c.hasKeys {
			t.Errorf("%s: HasKeys is %t %s", name, got.HasKeys(), diff)
		}
	}
}
