package grant

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func asRecorded(r Record) []Adapter { return r.Adapters }

func withoutRecord(spec ClaimSpec) ClaimSpec {
	spec = maps.Clone(spec)
	delete(spec, recordPart)
	return spec
}

func TestASpecHasTheVariablesOfEachRequestAndOfAllTogether(t *testing.T) {
	first := map[string]string{
		"NCCL_IB_HCA": "=mlx5_0:1,mlx5_1:1", "RDMA_DEVICES_RDMA_IB": "mlx5_0,mlx5_1", "RDMA_DEVICES_CLAIM_0123456789ABCDEF_0_RDMA_IB": "mlx5_0,mlx5_1",
	}
	want := ClaimSpec{
		"0":    first,
		"0_1":  first,
		"1":    {"NCCL_IB_HCA": "=mlx5_2:1", "RDMA_DEVICES_RDMA_IB": "mlx5_2", "RDMA_DEVICES_CLAIM_0123456789ABCDEF_1_RDMA_IB": "mlx5_2"},
		"_all": {"NCCL_IB_HCA": "=mlx5_0:1,mlx5_1:1,mlx5_2:1", "RDMA_DEVICES_RDMA_IB": "mlx5_0,mlx5_1,mlx5_2"},
	}
	spec := twoRequests.Spec(asRecorded)
	if diff := cmp.Diff(want, withoutRecord(spec)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]map[string]string{first, want["1"]}, spec.Requests()); diff != "" {
		t.Error(diff)
	}
	oneRequest := Claim{ID: someID, Requests: twoRequests.Requests[1:]}
	if got := oneRequest.Spec(asRecorded)["_all"]; got != nil {
		t.Errorf("a claim with one request has %v for all", got)
	}
}

func TestNewNamesChangeTheVariablesAndNotTheRecord(t *testing.T) {
	before := twoRequests.Spec(asRecorded)
	after := twoRequests.Spec(func(r Record) []Adapter { return []Adapter{{Name: "new_" + r.Adapters[0].Key, Ports: []int{1}}} })
	if got := after["1"]["NCCL_IB_HCA"]; got != "=new_c:1" || after.HasSameVariables(before) {
		t.Errorf("the list is %s", got)
	}
	claim, ok := after.Claim(someID)
	if diff := cmp.Diff(twoRequests, claim); diff != "" || !ok {
		t.Error(diff, ok)
	}
	if !before.HasSameVariables(withoutRecord(before)) {
		t.Error("the record counts as a variable")
	}
}

func TestASpecHasNoRecordThatThisReleaseCannotRead(t *testing.T) {
	record := twoRequests.Spec(asRecorded)[recordPart][recordVariable]
	for name, text := range map[string]string{
		"none":            "",
		"a later version": strings.Replace(record, `"version":1`, `"version":2`, 1),
		"a wrong type":    `{"version": 1, "requests": 7}`,
	} {
		if claim, ok := (ClaimSpec{recordPart: {recordVariable: text}}).Claim(someID); ok {
			t.Errorf("%s gives %+v", name, claim)
		}
	}
}

func TestWhatAClaimHasBehindTheNameOfADevice(t *testing.T) {
	spec := twoRequests.Spec(asRecorded)
	for name, c := range map[string]struct {
		spec   ClaimSpec
		device string
		want   Record
	}{
		"with a record": {spec: spec, device: poolName + ":a", want: share("a", "mlx5_0").Record},
		"without a record, one adapter": {spec: withoutRecord(spec), device: poolName + ":a", want: Record{
			Resource: "rdma/ib", DeviceNames: []string{poolName + ":a"}, Adapters: []Adapter{{Key: "a"}},
		}},
		"without a record, a whole pool": {spec: withoutRecord(spec), device: poolName, want: Record{
			Resource: "rdma/ib", DeviceNames: []string{poolName}, Adapters: []Adapter{{Name: "mlx5_0"}, {Name: "mlx5_1"}, {Name: "mlx5_2"}},
		}},
		"the name of a hook": {spec: spec, device: memlockName},
	} {
		got, ok := c.spec.RecordOf(c.device)
		if diff := cmp.Diff(c.want, got); diff != "" || ok != (c.want.Resource != "") {
			t.Errorf("%s: %t %s", name, ok, diff)
		}
	}
}
