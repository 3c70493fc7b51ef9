package grant

import (
	"math"
	"net/netip"
	"slices"
	"testing"

	"tags.cncf.io/container-device-interface/pkg/parser"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

var prefix = netip.MustParsePrefix

func network(host, pod string) rdma.Network {
	return rdma.Network{Host: netip.MustParsePrefix(host), Pod: netip.MustParsePrefix(pod)}
}

func TestTheNamesOfTheHookNeverChangeAndARuntimeTakesThem(t *testing.T) {
	for name, hook := range map[string]Hook{
		"rdma_ib:memlock:1024":                 {Resource: "rdma/ib", Memlock: 1024},
		"rdma_ib:memlock:18446744073709551615": {Resource: "rdma/ib", Memlock: math.MaxUint64},
		"rdma_a_b:network:192.168.20.0-24:10.20.0.0-16:1:0000:3b:00.0": {
			Resource: "rdma/a_b", Network: network("192.168.20.0/24", "10.20.0.0/16"), Port: 1, Key: "0000:3b:00.0",
		},
		"rdma_ib:network:fd02__-16:2001_db8_0_1__-64:2:rxe-eth_0": {
			Resource: "rdma/ib", Network: network("fd02::/16", "2001:db8:0:1::/64"), Port: 2, Key: "rxe-eth_0",
		},
		"rdma_ib:routed:10.8.0.0-22:10.64.0.0-16:1:k": {
			Resource: "rdma/ib", Network: rdma.Network{Host: prefix("10.8.0.0/22"), Pod: prefix("10.64.0.0/16"), Routed: true}, Port: 1, Key: "k",
		},
		"rdma_ib:range:172.17.0.0-16:0.0.0.16-28:1:k": {
			Resource: "rdma/ib", Network: rdma.Network{Host: prefix("172.17.0.0/16"), Range: prefix("0.0.0.16/28")}, Port: 1, Key: "k",
		},
		"rdma_ib:range:fd02__-16:__ff00-120:1:k": {
			Resource: "rdma/ib", Network: rdma.Network{Host: prefix("fd02::/16"), Range: prefix("::ff00/120")}, Port: 1, Key: "k",
		},
		"rdma_ib:ipv6:fd02__-16:any:1:k": {Resource: "rdma/ib", Network: rdma.Network{Host: prefix("fd02::/16")}, Port: 1, Key: "k"},
	} {
		name = "k8s-rdma-shared-dp/hook=" + name
		if got := hook.Name(); got != name || !parser.IsQualifiedName(got) {
			t.Errorf("%+v has the name %s, want %s", hook, got, name)
		}
		if got, ok := ParseHook(name); !ok || got != hook {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestTheProgramsNameIsStoredWithThoseOfTheHook(t *testing.T) {
	program := Hook{Resource: "rdma/a_b", IsProgram: true}
	if name := program.Name(); name != "k8s-rdma-shared-dp/program=rdma_a_b" || !parser.IsQualifiedName(name) {
		t.Errorf("its name is %s", name)
	}
	stored := Record{Resource: "rdma/a_b", HookNames: []string{program.Name()}}.Answer(true).Record("rdma/a_b")
	if len(stored.DeviceNames) > 0 || !slices.Equal(stored.Hooks(), []Hook{program}) {
		t.Errorf("it comes back as %+v", stored)
	}
}

func TestARecordLeavesOutTheNamesThatItCannotRead(t *testing.T) {
	record := Record{HookNames: []string{
		"k8s-rdma-shared-dp/rdma=rdma_ib:memlock:1",
		"k8s-rdma-shared-dp/hook=rdma_ib",
		"k8s-rdma-shared-dp/hook=rdma_ib:memlock:much",
		"k8s-rdma-shared-dp/hook=rdma_ib:future:1",
		"k8s-rdma-shared-dp/hook=rdma_ib:future:192.168.20.0-24:10.20.0.0-16:1:key",
		"k8s-rdma-shared-dp/hook=rdma_ib:network:192.168.20.0-24:10.20.0.0-16:1",
		"k8s-rdma-shared-dp/hook=rdma_ib:network:192.168.20.0:10.20.0.0-16:1:key",
		"k8s-rdma-shared-dp/hook=rdma_ib:network:192.168.20.0-24::1:key",
		"k8s-rdma-shared-dp/hook=rdma_ib:network:192.168.20.0-24:10.20.0.0-16:one:key",
		"k8s-rdma-shared-dp/hook=rdma_ib:memlock:7",
	}}
	if got, want := record.Hooks(), []Hook{{Resource: "rdma/ib", Memlock: 7}}; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzHookName(f *testing.F) {
	f.Add("rdma_ib:network:fd02__-16:10.20.0.0-16:1:0000:3b:00.0")
	f.Fuzz(func(t *testing.T, text string) {
		hook, ok := ParseHook(HookKind + "=" + text)
		if again, _ := ParseHook(hook.Name()); ok && again != hook {
			t.Errorf("%q gives %+v, and its name gives %+v", text, hook, again)
		}
	})
}

func TestHookNamesAreChosenByTheirResource(t *testing.T) {
	ours := Hook{Resource: "rdma/ib", Memlock: 1 << 30}.Name()
	names := []string{Device{Resource: "rdma/ib"}.Name(), ours, Hook{Resource: "rdma/roce", Memlock: 1 << 30}.Name()}
	if got := HookNamesOf("rdma/ib", names); !slices.Equal(got, []string{ours}) {
		t.Errorf("got %v", got)
	}
}
