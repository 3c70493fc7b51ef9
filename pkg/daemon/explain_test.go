package daemon_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

// ask does what explain does with an instance's flags.
func ask(d *simnode.Daemon) (report.Explanation, error) {
	o := d.Options
	return daemon.NewStore(o.HostRoot, o.KubeletRoot, o.StateDir).AskRunning(d.T.Context(), o.Config.Read())
}

// awaitExplanation waits for a report that passes a test.
func awaitExplanation(d *simnode.Daemon, what string, test func(report.Explanation) bool) (r report.Explanation) {
	d.T.Helper()
	d.Await(what, func() bool {
		var err error
		r, err = ask(d)
		return err == nil && test(r)
	})
	return r
}

func isRunning(r report.Explanation) bool { return r.Running }

func TestTheRunningInstanceReportsTheHostAsItIsNowWithItsHolders(t *testing.T) {
	t.Parallel()
	d := simnode.New(t, 2)
	d.Options.ProbeSocket = "" // as under Network Operator
	d.SetModel("Acme", "R1")
	d.Configure(simnode.Entry("ib", 4, ""))
	d.Start()
	d.AwaitSlots("ib", 4, 4)
	_, err := d.Kubelet.Admit("job", "rdma/ib", 1)
	rig.Must(t, err)
	awaitExplanation(d, "a report", isRunning)

	// No event and no poll shows these two changes.
	d.SetPCIe("mlx5_1", "32.0 GT/s PCIe", 4)
	d.Write(d.Dir("mlx5_0")+"/ports/1/pkeys/0", "0x7fff")
	r := awaitExplanation(d, "the limited key", func(r report.Explanation) bool { return r.Devices[0].Ports[0].Membership == "limited" })

	if r.Version != report.Version || r.Model != "Acme R1" || r.PluginVersion != "test" || r.Node != d.Options.NodeName {
		t.Errorf("the report starts with %+v", r)
	}
	if len(r.Problems) != 1 || r.Problems[0].Reason != "PCIeLinkSlow" || r.Problems[0].Device != "mlx5_1" {
		t.Errorf("the problems are %+v", r.Problems)
	}
	if len(r.Holders) != 1 || r.Holders[0].Pod != "job" || len(r.Holders[0].Devices) != 2 || len(r.Holders[0].Problems) != 1 {
		t.Errorf("the holders are %+v", r.Holders)
	}
	sockets := filesMatching(d, "/var/lib/kubelet/device-plugins/.k8s-rdma-shared-dp/*/*/*.sock")
	info, err := os.Stat(sockets[0])
	if err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, with %v", info, err)
	}
}

func TestAReportShowsAStuckAdapter(t *testing.T) {
	t.Parallel()
	d := simnode.New(t, 2)
	d.Configure(simnode.Entry("ib", 4, ""))
	t.Cleanup(d.Hang(d.Dir("mlx5_1") + "/ports/1/state"))
	d.Start()
	awaitExplanation(d, "the stuck adapter", func(r report.Explanation) bool {
		return len(r.Problems) == 1 && r.Problems[0].Reason == "AdapterNotAnswering" && r.Devices[0].Ports[0].PKey == "0xffff"
	})
}

func TestTheSocketFollowsAnEditOfThePoolsAndEndsWithTheInstance(t *testing.T) {
	t.Parallel()
	d := simnode.New(t, 1)
	d.Configure(simnode.Entry("ib", 4, ""))
	if _, err := ask(d); !errors.Is(err, daemon.ErrNotRunning) {
		t.Error("before the start, got", err)
	}
	d.Start()
	awaitExplanation(d, "a report", isRunning)

	d.Configure(simnode.Entry("other", 4, ""))
	awaitExplanation(d, "the new pool", func(r report.Explanation) bool { return r.Pools[0].Resource == "rdma/other" })

	for _, socket := range filesMatching(d, "/var/lib/kubelet/device-plugins/.k8s-rdma-shared-dp/*/*/*.sock") {
		_ = os.Remove(socket) // the folder of the earlier pools may go meanwhile
	}
	d.HangUp() // for a refresh
	awaitExplanation(d, "a new socket", isRunning)

	withOtherFile := d.NewDaemon()
	withOtherFile.Configure(simnode.Entry("other", 4, ""))
	if _, err := ask(withOtherFile); !errors.Is(err, daemon.ErrNotRunning) {
		t.Error("for another file, got", err)
	}
	d.Stop()
	if _, err := ask(d); !errors.Is(err, daemon.ErrNotRunning) {
		t.Error("after the stop, got", err)
	}
}

func TestAnInstanceWithNoUsableConfigReportsWhy(t *testing.T) {
	d := newWithState(t, 1)
	d.Write(d.ConfigFile, "{")
	d.Start()
	r := awaitExplanation(d, "a report", isRunning)
	if len(r.Problems) != 1 || r.Problems[0].Reason != "ConfigRefused" || !strings.HasPrefix(r.Warnings[0], "the config file is refused: ") {
		t.Errorf("got %+v and %q", r.Problems, r.Warnings)
	}
}

func TestDuringAnUpgradeTheInstanceThatServesGivesTheReport(t *testing.T) {
	u := newUpgrade(t, config.DevicePlugin)
	u.new.Options.Version = "new"
	u.new.Start()
	awaitExplanation(u.new, "the new instance", func(r report.Explanation) bool { return r.PluginVersion == "new" })
	u.old.Await("the old instance to stop answering", func() bool {
		_, err := ask(u.old)
		return errors.Is(err, daemon.ErrNotRunning)
	})
	u.new.Stop()
	awaitExplanation(u.old, "the old instance", func(r report.Explanation) bool { return r.PluginVersion == "test" })
}
