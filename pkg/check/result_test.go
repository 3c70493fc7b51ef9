package check

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTooFewDevicesFailTheCheck(t *testing.T) {
	run(t, nil, map[string]scenario{
		"enough devices": {
			change: func(f *fixture) {
				f.useInfiniBand()
				f.LeastDevices = 2
			},
			worst: OK,
		},
		"an adapter is down": {
			change: func(f *fixture) {
				f.useInfiniBand()
				f.portDown("mlx5_2")
				f.LeastDevices = 2
			},
			worst: Failure, text: "working devices: 1",
		},
		"no adapter opens": {
			change: func(f *fixture) {
				f.deleteUverbs("mlx5_0")
				f.LeastDevices = 1
			},
			worst: Failure, text: "working devices: 0",
		},
		"two ports are one device": {
			change: func(f *fixture) {
				f.useAdapterWithPorts("dual", 2)
				f.LeastDevices = 2
			},
			worst: Failure, text: "working devices: 1",
		},
		"a short grant": {
			change: func(f *fixture) { f.set("RDMA_REQUESTED_RDMA_A=2") },
			worst:  Failure, text: "asked for 2 adapters, and RDMA_DEVICES_RDMA_A has only mlx5_0",
		},
	})
}

func TestTheVerdictNamesTheWorstProblem(t *testing.T) {
	notes := []Finding{{Level: OK}, {Level: Note}}
	warnings := []Finding{{Level: Warning}}
	failures := []Finding{{Level: Failure}}
	for _, c := range []struct {
		findings, shortages []Finding
		strict              bool
		verdict             string
		passed              bool
	}{
		{findings: notes, strict: true, verdict: "RDMA can work here.", passed: true},
		{findings: warnings, verdict: "RDMA can work here.", passed: true},
		{findings: warnings, strict: true, verdict: "RDMA has warnings here, which --strict does not allow."},
		{findings: warnings, shortages: failures, strict: true, verdict: "RDMA has too few devices here."},
		{findings: failures, shortages: failures, verdict: "RDMA cannot work here."},
	} {
		verdict, passed := verdictOf(c.findings, c.shortages, c.strict)
		if verdict != c.verdict || passed != c.passed {
			t.Errorf("%+v: got %q, %t", c, verdict, passed)
		}
	}
}

func TestTheResultDescribesEachDeviceThatOpens(t *testing.T) {
	f := newFixture(t)
	f.addInfiniBand(1, 2)
	f.portDown("mlx5_1")
	f.set("RDMA_DEVICES_RDMA_A=mlx5_0,mlx5_1")
	want := []Device{
		{
			Name: "mlx5_0", Granted: true, Working: true,
			Ports: []Port{{Number: 1, State: "ACTIVE", RateGbps: 400, GIDIndex: 7, Working: true}},
		},
		{Name: "mlx5_1", Granted: true, Ports: []Port{{Number: 1, State: "DOWN", GIDIndex: NoGID}}},
		{Name: "mlx5_2", Ports: []Port{}},
	}
	if diff := cmp.Diff(want, f.examine(t).Devices); diff != "" {
		t.Error(diff)
	}
}
