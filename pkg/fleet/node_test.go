package fleet

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

func TestTheEssentialsOfAReportLackWhatNoComparisonReads(t *testing.T) {
	whole := report.Explanation{
		Devices: []report.Device{{Name: "pf", Kind: "pf", Files: []string{"uverbs0"}}, {Name: "used", Kind: "vf"}, {Name: "unused", Kind: "vf"}},
		Pools: []report.Pool{{
			Members: []report.Verdict{{Device: "used", Reason: "it matches"}}, LeftOut: []report.Verdict{{Device: "pf"}}, Warnings: []string{"a warning"},
		}},
	}
	expectEqual(t, Essentials(whole), report.Explanation{
		Devices: []report.Device{{Name: "pf", Kind: "pf"}, {Name: "used", Kind: "vf"}},
		Pools:   []report.Pool{{Members: []report.Verdict{{Device: "used"}}}},
	})
	expectEqual(t, whole.Devices[0].Files[0]+whole.Pools[0].Members[0].Reason+whole.Pools[0].Warnings[0], "uverbs0it matchesa warning")
}
