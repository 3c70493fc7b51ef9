package node

import (
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

func TestKubeletIsAskedOnlyWhileThereIsAProblem(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 1, "k0")
		r.pass(time.Hour)
		if r.kubeletCalls > 0 {
			t.Errorf("on a sound node, kubelet was asked %d times", r.kubeletCalls)
		}
		r.pass(time.Minute, down)
		r.pass(time.Second)
		r.change(func() { r.kubeletCalls = 0 })
		r.pass(time.Hour)
		if r.kubeletCalls > 0 {
			t.Errorf("after the problem, kubelet was asked %d times", r.kubeletCalls)
		}
	})
}

func TestAPodThatComesDuringAProblemHearsOfIt(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.pass(time.Minute, down)
		r.run("jobs", 1, "k0")
		time.Sleep(sampleInterval)
		r.expect("the Events", reasonsOf(r.pass(0, down).podEvents), "LinkDown")
	})
}

func TestAPodThatComesAfterAProblemDoesNotHearOfIt(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.pass(time.Minute, down)
		r.pass(time.Second)
		r.run("jobs", 1, "k0")
		r.expect("the Events", reasonsOf(r.pass(time.Hour).podEvents))
	})
}

func TestAProblemThatEndsWhileKubeletIsAwayIsToldOnceItIsBack(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 1, "k0")
		r.change(func() { r.kubeletIsAway = true })
		r.pass(30*time.Second, down)
		r.expect("while it is away", reasonsOf(r.pass(time.Minute).podEvents))
		r.change(func() { r.kubeletIsAway = false })
		r.expect("once it is back", messagesOf(r.pass(time.Hour).podEvents),
			"from 00:00:00 to 00:00:30 UTC: mlx5_0 is DOWN. This was a fault of the node.")
	})
}

func TestKubeletsLastAnswerStandsWhileItIsAway(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 1, "k0")
		r.pass(time.Minute, down)
		r.change(func() { r.kubeletIsAway = true })
		r.expect("while the problem lasts", reasonsOf(r.pass(time.Minute, down).podEvents))
		r.expect("after its end", reasonsOf(r.pass(time.Minute).podEvents), "LinkDownResolved")
		r.change(func() { r.kubeletIsAway = false })
		r.expect("once kubelet is back", reasonsOf(r.pass(time.Hour).podEvents))
	})
}

func TestTwoContainersWithOneAdapterMakeOneFact(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 1, "k0")
		r.change(func() { r.running.Holders = append(r.running.Holders, r.running.Holders[0]) })
		r.expect("the Events", messagesOf(r.pass(time.Minute, down).podEvents), "mlx5_0 is DOWN. This is a fault of the node.")
	})
}

func TestAPodThatGotTooFewAdaptersHearsNoEndOfThat(t *testing.T) {
	withReporter(t, func(r *reporting) {
		short := holders.Holder{Pod: holders.Pod{Name: "job"}, Record: grant.Record{Resource: "rdma/ib", Missing: 1}}
		r.change(func() { r.running.Holders = []holders.Holder{short} })
		r.expect("at first", reasonsOf(r.passWith(time.Minute, &report.Health{ShortGrants: true}).podEvents), "AdapterMissing")
		r.expect("once the pool is whole again", reasonsOf(r.pass(time.Minute).podEvents))
	})
}

func TestOnlyThePodsThatHadAnInterfaceHearThatItIsLost(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.change(func() {
			r.running.Holders = []holders.Holder{{Pod: holders.Pod{Name: "older", UID: "1"}}, {Pod: holders.Pod{Name: "newer", UID: "2"}}}
		})
		lost := pool.Problem{Cause: pool.InterfaceLost, Fact: "eth0.7 was made again"}
		health := &report.Health{ByHolder: map[string][]pool.Problem{"1": {lost}}}
		r.expect("the Events", reasonsOf(r.passWith(time.Minute, health).podEvents), "InterfaceLost")
	})
}

func TestAHistoryIsForgottenAnHourAfterItsEnd(t *testing.T) {
	ended := time.Unix(0, 0)
	known := histories{holders.Pod{Name: "job"}: {episodes: []episode{{Problem: down, ended: ended}}}}
	if got := known.withoutOld(ended.Add(historyTime - 1)); len(got) != 1 {
		t.Errorf("before that, got %v", got)
	}
	if got := known.withoutOld(ended.Add(historyTime)); len(got) != 0 {
		t.Errorf("then got %v", got)
	}
}
