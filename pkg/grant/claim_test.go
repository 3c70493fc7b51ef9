package grant

import (
	"slices"
	"testing"
)

const someID = ClaimID("0123456789abcdef")

// share returns one adapter of rdma/ib, with a preset and the hook.
func share(key, name string) Share {
	return Share{
		Record: Record{
			Resource:    "rdma/ib",
			Adapters:    []Adapter{{Key: key, Name: name, Ports: []int{1}}},
			DeviceNames: []string{poolName + ":" + key},
			HookNames:   []string{memlockName},
		},
		Templates: map[string]string{"RDMA_DEVICES_RDMA_IB": "{devices}", "NCCL_IB_HCA": "={ports}"},
	}
}

// twoRequests has two adapters in its first request, and one in its second.
var twoRequests = Claim{ID: someID, Requests: [][]Share{{share("b", "mlx5_1"), share("a", "mlx5_0")}, {share("c", "mlx5_2")}}}

func TestTheNamesOfAClaimNeverChange(t *testing.T) {
	const name = "k8s-rdma-shared-dp/claim=cba7816bf8f01cfea-0_1"
	if got := ClaimIDOf("abc").Name("0_1"); got != name {
		t.Errorf("got %s", got)
	}
	if id, part, ok := ParseClaimName(name); !ok || id != ClaimIDOf("abc") || part != "0_1" {
		t.Errorf("its name gives %s and %s", id, part)
	}
	if _, _, ok := ParseClaimName(poolName); ok {
		t.Error("a pool's name is taken for a claim's")
	}
}

func TestEachShareHasAFirstNameOfItsOwnAndARequestHasEachHookOnce(t *testing.T) {
	for _, c := range []struct {
		request, n int
		want       []string
	}{
		{request: 0, n: 0, want: []string{someID.Name("0"), poolName + ":b", memlockName}},
		{request: 0, n: 1, want: []string{someID.Name("0_1"), poolName + ":a"}},
		{request: 1, n: 0, want: []string{someID.Name("1"), poolName + ":c", memlockName}},
	} {
		if got := twoRequests.CDINamesOf(c.request, c.n); !slices.Equal(got, c.want) {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
}
