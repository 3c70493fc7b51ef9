package inventory

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// news is what a poll has found.
type news struct{ ScanDue, Differs bool }

func pollNews(t *testing.T, s *scanner, host rdma.Host, plan Plan) news {
	t.Helper()
	scanDue := s.poll(t.Context(), host, plan)
	return news{ScanDue: scanDue, Differs: s.differs(host)}
}

func TestPollSeesWhatHasNoEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const owner = "/sys/class/infiniband_verbs/uverbs0/ibdev"
		h := newHost(t, fakehost.GPUNode(3)...)
		s := newScanner(newTree(h.Root), nil)
		plan := Plan{Poll: map[string]Reads{"0000:13:00.0": {}, "0000:1b:00.0": {Rate: true}}}
		differs, scanDue := news{Differs: true}, news{ScanDue: true}
		for _, step := range []struct {
			name   string
			change func()
			want   news
		}{
			{name: "nothing", change: func() {}},
			{name: "a rate that no rule needs", change: func() { h.SetRate("mlx5_0", 1, 100) }},
			{name: "a rate that a rule needs", change: func() { h.SetRate("mlx5_2", 1, 100) }, want: differs},
			{name: "a pooled port", change: func() { h.SetState("mlx5_0", 1, fakehost.Down) }, want: differs},
			{name: "a port in no pool", change: func() { h.SetState("mlx5_1", 1, fakehost.Down) }},
			{name: "a state that cannot be read", change: func() { h.Break(h.Dir("mlx5_0") + "/ports/1/state") }, want: differs},
			{name: "a rename", change: func() { h.Rename("mlx5_1", "other") }, want: scanDue},
			{
				name: "a swap of two names",
				change: func() {
					h.Rename("mlx5_0", "spare")
					h.Rename("mlx5_2", "mlx5_0")
					h.Rename("spare", "mlx5_2")
				},
				want: news{ScanDue: true, Differs: true},
			},
			{name: "a device file", change: func() { h.Delete("/dev/infiniband/rdma_cm") }, want: scanDue},
			{name: "the mode", change: func() { h.SetExclusive(true) }, want: scanDue},
			{name: "an owner that cannot be read", change: func() { h.Break(owner) }},
			{
				name: "that owner, after a scan",
				change: func() {
					h.Delete(owner)
					h.Write(owner, "mlx5_2")
				},
				want: scanDue,
			},
			{name: "a summary that fails", change: func() { h.Break(factsFile) }, want: scanDue},
		} {
			host := rescan(t, s)
			step.change()
			expectEqual(t, step.name, pollNews(t, s, host, plan), step.want)
		}
	})
}

func TestAFailedOrLateListingIsRepeatedEvenIfNothingChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t)
		h.Write("/sys/class/infiniband_verbs", "not a folder")
		s := newScanner(newTree(h.Root), nil)
		s.scan(t.Context(), usualPatience)
		expectEqual(t, "after a failure", pollNews(t, s, rdma.Host{}, Plan{}), news{ScanDue: true})

		s, spy := spiedScanner(newHost(t, fakehost.GPUNode(1)...))
		host := rescan(t, s)
		spy.block(t, classDir+"/mlx5_0")
		s.scan(t.Context(), usualPatience)
		expectEqual(t, "after a late listing", pollNews(t, s, host, Plan{}), news{ScanDue: true})
	})
}

func TestAStuckSummaryMakesAScanDueOnlyAfterItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, spy := spiedScanner(newHost(t, fakehost.GPUNode(1)...))
		host := rescan(t, s)
		spy.block(t, devDir+"/rdma_cm")
		expectEqual(t, "before the deadline", pollNews(t, s, host, Plan{}), news{})
		time.Sleep(readDeadline)
		expectEqual(t, "after the deadline", pollNews(t, s, host, Plan{}), news{ScanDue: true})
	})
}

func TestPollFollowsADeviceThatStopsAnsweringAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf})
		s, spy := spiedScanner(h)
		host := rescan(t, s)
		plan := Plan{Poll: map[string]Reads{pf: {}}}

		release := spy.block(t, h.Dir("mlx5_0")+"/ports/1/state")
		expectEqual(t, "a read that is running", pollNews(t, s, host, plan), news{Differs: true})
		time.Sleep(readDeadline)
		expectEqual(t, "a read that has become late", pollNews(t, s, host, plan), news{Differs: true})
		host = hostOf(t, s)
		expectEqual(t, "a read that is known to be late", pollNews(t, s, host, plan), news{})
		release()
		expectEqual(t, "a recovery, even outside the plan", pollNews(t, s, host, Plan{}), news{Differs: true})
		expectEqual(t, "the state", hostOf(t, s).Devices[0].Ports[0].State, rdma.Active)
	})
}

func TestPollReadsNoDeviceThatIsGoneOrUnidentified(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf})
		s, spy := spiedScanner(h)
		rescan(t, s)
		host := rdma.Host{Devices: []rdma.Device{
			{Key: pf2, Dir: "/sys/devices/gone"},
			{Key: pf, Dir: h.Dir("mlx5_0"), Unidentified: true},
		}}
		plan := Plan{Poll: map[string]Reads{pf: {}, pf2: {}}}
		expectEqual(t, "the news", pollNews(t, s, host, plan), news{Differs: true})
		expectEqual(t, "the reads of the state, with that of the scan", spy.count("state"), 1)
	})
}
