package pool

import (
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestWhatGoesAwayDuringTheShutdownStillGetsItsTimeAfterTheBoot(t *testing.T) {
	inSubnet := addressed("192.168.20.7/24")
	for _, c := range []struct {
		name               string
		shuttingDown, boot rdma.Host
		wantIfItLasted     blames
	}{
		{name: "the driver", shuttingDown: hostWith(), boot: hostWith(), wantIfItLasted: ofNode(Missing)},
		{name: "the address", shuttingDown: activeHost(1, roce), boot: hostWith(down("mlx5_0", roce)), wantIfItLasted: ofNode(Down)},
	} {
		n := newNode(t, withNetwork).settle(activeHost(1, inSubnet)).scan(c.shuttingDown).wait(lastingTime - time.Second)
		lasted := *n
		n.reboot().scan(c.boot).expect("after the loss of "+c.name, nobody)
		lasted.wait(time.Second).reboot().scan(c.boot).expect("after a lasting loss of "+c.name, c.wantIfItLasted)
	}
}

func TestADeadLinkOutlastsARebootOnceItsGracePeriodIsOver(t *testing.T) {
	for cause, dead := range map[Cause]rdma.Host{Down: hostWith(down("mlx5_0")), BondDegraded: activeHost(1, asLAG(true))} {
		newNode(t, "").settle(activeHost(1)).scan(dead).wait(briefTime).reboot().scan(dead).expect("after the reboot", ofNode(cause))
	}
}

func TestANodeThatHadAFaultIsUndecidedWhileFactsAreMissing(t *testing.T) {
	const keys = withNetwork + `"nodeSelector": {"a": "b"}`
	inSubnet := addressed("192.168.20.7/24")
	sound, deadLink := activeHost(2, inSubnet), hostWith(active("mlx5_0", inSubnet), down("mlx5_1", roce))
	for _, c := range []struct {
		name          string
		before, after rdma.Host
		noLabels      bool
		want          bool
	}{
		{name: "labels, after a dead link", before: deadLink, after: deadLink, noLabels: true, want: true},
		{name: "netlink, after a dead link", before: deadLink, after: activeHost(2, roce, netlinkPending), want: true},
		{name: "drivers, after a dead link", before: deadLink, after: hostWith(), want: true},
		{name: "labels, on a sound node", before: sound, after: sound, noLabels: true},
		{name: "nothing", before: deadLink, after: deadLink},
	} {
		n := newNode(t, keys)
		n.in.Labels = map[string]string{"a": "b"}
		n.settle(sound).settle(c.before).reboot()
		if c.noLabels {
			n.in.Labels = nil
		}
		expect(t, "it waits for "+c.name, n.scan(c.after).last.Undecided, c.want)
	}

	n := newNode(t, keys+","+memlock)
	n.in.Labels = map[string]string{"a": "b"}
	n.settle(sound)
	n.in.Unwritten = map[string]string{"rdma/ib": "the disk is full"}
	n.settle(sound).restart().in.Labels = nil
	expect(t, "it waits for labels, after a failure of the hook", n.scan(sound).last.Undecided, true)
}
