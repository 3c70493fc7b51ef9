package report

import (
	"maps"
	"net/netip"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

func TestRulesHaveEachKeyInOneForm(t *testing.T) {
	network := rdma.Network{Host: netip.MustParsePrefix("10.0.0.0/24"), Pod: netip.MustParsePrefix("10.1.0.0/16")}
	for name, c := range map[string]struct {
		change func(*config.Pool)
		// want has the rules that differ from those of a pool with no health rule.
		want map[string]string
	}{
		"no key": {change: func(*config.Pool) {}},
		"device files": {
			change: func(p *config.Pool) { p.DeviceFiles = []rdma.FileKind{rdma.Uverbs, rdma.Umad} },
			want:   map[string]string{"deviceFiles": "uverbs,umad"},
		},
		"selectors, in any order and with repeats": {
			change: func(p *config.Pool) {
				p.Include = selector.Selector{selector.IfNames: {"b", "a", "b"}}
				p.Exclude = selector.Selector{selector.IfNames: {"c"}}
				p.NodeSelector = map[string]string{"rack": "1"}
			},
			want: map[string]string{"selectors.ifNames": "a,b", "exclude.ifNames": "c", "nodeSelector.rack": "1"},
		},
		"a variable": {
			change: func(p *config.Pool) { p.Env = map[string]string{"HCAS": "{devices}"} },
			want:   map[string]string{"env.HCAS": "{devices}"},
		},
		"switches": {
			change: func(p *config.Pool) { p.WithholdUplink, p.SkipStartCheck = true, true },
			want:   map[string]string{"withholdUplink": "true", "startCheck": "false"},
		},
		"memlock in bytes": {
			change: func(p *config.Pool) { p.Memlock = 1024 },
			want:   map[string]string{"memlock": "1024"},
		},
		"unlimited memlock": {
			change: func(p *config.Pool) { p.Memlock = config.Unlimited },
			want:   map[string]string{"memlock": "unlimited"},
		},
		"a network": {
			change: func(p *config.Pool) { p.Networks = []rdma.Network{network} },
			want:   map[string]string{"networks.10.0.0.0/24": "10.1.0.0/16"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := config.Pool{Prefix: "rdma", Name: "ib"}
			c.change(&p)
			want := map[string]string{"health": "false", "deviceFiles": ""}
			maps.Copy(want, c.want)
			expectEqual(t, rulesOf(p), want)
		})
	}
}

func TestHealthRuleHasOnlyTheLimitsThatAreSet(t *testing.T) {
	for name, c := range map[string]struct {
		health config.Health
		want   map[string]string
	}{
		"the default": {health: config.Health{OnlyDownCounts: true}, want: map[string]string{"health": "default"}},
		"a number of devices": {
			health: config.Health{MinActive: 2, Grace: time.Minute},
			want:   map[string]string{"health.minActiveDevices": "2", "health.gracePeriodSeconds": "60"},
		},
		"every limit": {
			health: config.Health{MinActive: config.AllDevices, MinRateGbps: 2.5, LimitsFlaps: true},
			want: map[string]string{
				"health.minActiveDevices":   "all",
				"health.gracePeriodSeconds": "0",
				"health.minRateGbps":        "2.5",
				"health.maxFlaps":           "0",
			},
		},
	} {
		t.Run(name, func(t *testing.T) { expectEqual(t, healthRules(&c.health), c.want) })
	}
}

func TestEachShapeOfNetworkIsAnotherRule(t *testing.T) {
	host, pods := netip.MustParsePrefix("10.0.0.0/24"), netip.MustParsePrefix("10.1.0.0/16")
	expectEqual(t, networkRule(rdma.Network{Host: host, Pod: pods, Routed: true}), "routed:10.1.0.0/16")
	expectEqual(t, networkRule(rdma.Network{Host: host, Range: netip.MustParsePrefix("0.0.0.16/28")}), "podRange:0.0.0.16/28")
	expectEqual(t, networkRule(rdma.Network{Host: netip.MustParsePrefix("fd02::/16")}), "ipv6")
}
