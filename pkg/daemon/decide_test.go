package daemon_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestSlotsWaitForTheirCDISpec(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.UseCDI = true
	r.Write("/var/run/cdi", "not a folder")
	r.Configure(simnode.Entry("ib", 3, ""))
	r.Start()
	r.AwaitSlots("ib", 0, 3)
	if _, err := r.Kubelet.Allocate("rdma/ib", "0"); err == nil {
		t.Error("a name that no spec defines was handed out")
	}

	r.Delete("/var/run/cdi")
	r.AwaitSlots("ib", 3, 3)
	r.ExpectLogged(`msg="pool has no healthy slot" resource=rdma/ib cause="it offers nothing until its CDI spec is written`, 1)
	r.ExpectLogged("pool offers slots", 1)
	response, err := r.Kubelet.Allocate("rdma/ib", "0")
	rig.Must(t, err)
	if len(response.GetDevices()) > 0 || response.GetAnnotations()["cdi.k8s.io/k8s-rdma-shared-dp_be15338e1aa2545a"] == "" || response.GetCdiDevices()[0].GetName() != "k8s-rdma-shared-dp/rdma=rdma_ib" {
		t.Errorf("got %v", response)
	}

	specs := func() bool {
		entries, _ := os.ReadDir(r.Path("/var/run/cdi"))
		return len(entries) == 2
	}
	_ = os.RemoveAll(r.Path("/var/run/cdi")) // the daemon may refill it first
	r.Await("the specs to be written again", specs)
	if r.Stop(); !specs() {
		t.Error("the specs went on exit")
	}
}

func TestSlotsAreHealthyOnlyWhileTheHookCanBeMended(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	giveHookDir(r)
	r.Configure(simnode.Entry("ib", 3, `"memlock": "1Gi"`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)

	spec := filesMatching(r, hookSpecs)[0]
	rig.Must(t, os.Truncate(spec, 0))
	r.Await("the spec", func() bool { content, _ := os.ReadFile(spec); return len(content) > 0 })

	r.Delete("/program")
	r.Delete("/hook")
	r.AwaitSlots("ib", 0, 3)
	r.Write("/program", "#!/bin/sh")
	r.AwaitSlots("ib", 3, 3)
	if copies := filesMatching(r, hookCopies); len(copies) != 1 {
		t.Error("the copies are", copies)
	}
}

func TestAfterARebootAnOlderPodStartsOnlyOnceItsHookIsDefined(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	giveHookDir(r)
	r.Configure(simnode.Entry("ib", 3, `"memlock": "1Gi"`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	_, err := r.Kubelet.Admit("job", "rdma/ib", 1)
	rig.Must(t, err)
	r.Stop()

	moveGrantsToAnEarlierBoot(r)
	r.Delete("/var/run/cdi")
	r.Delete("/hook")
	r.Write("/hook", "not a folder")
	r.Configure(simnode.Entry("ib", 3, ""))
	restart(r)
	r.AwaitSlots("ib", 3, 3) // new pods need no hook
	if err := r.Kubelet.StartContainer("job"); !strings.Contains(fmt.Sprint(err), "its hook is not in place") {
		t.Errorf("the start gives %v", err)
	}
	r.AwaitLog("copy the hook to /hook")
	r.Delete("/hook")
	rig.Eventually(t, func() error { return r.Kubelet.StartContainer("job") })
	if specs := filesMatching(r, hookSpecs); len(specs) != 1 {
		t.Error("the hook's specs are", specs)
	}
}

// moveGrantsToAnEarlierBoot gives each grant in kubelet's checkpoint another boot ID of the same length.
func moveGrantsToAnEarlierBoot(r *simnode.Daemon) {
	r.T.Helper()
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	rig.Must(r.T, err)
	bootID = bytes.TrimSpace(bootID)
	path := r.Kubelet.PluginDir() + "/kubelet_internal_checkpoint"
	checkpoint, err := os.ReadFile(path)
	rig.Must(r.T, err)
	checkpoint = regexp.MustCompile(`"AllocResp":"[^"]+"`).ReplaceAllFunc(checkpoint, func(field []byte) []byte {
		answer, err := base64.StdEncoding.DecodeString(strings.Split(string(field), `"`)[3])
		rig.Must(r.T, err)
		answer = bytes.ReplaceAll(answer, bootID, bytes.Repeat([]byte("0"), len(bootID)))
		return fmt.Appendf(nil, `"AllocResp":%q`, base64.StdEncoding.EncodeToString(answer))
	})
	rig.Must(r.T, os.WriteFile(path, checkpoint, 0o600))
}

func TestAStandbyWritesNoSpecOfTheHook(t *testing.T) {
	u := newUpgrade(t, config.DevicePlugin)
	giveHookDir(u.new)
	u.new.Options.StateDir = "/run/other" // or the last good config would stand in
	u.new.Configure(u.entry(2, `"memlock": "1Gi"`), simnode.Entry("faulty", 1, `"numaHints": 2`))
	u.new.Start()
	u.new.AwaitLog("standing by")
	if specs := filesMatching(u.new, hookSpecs); len(specs) > 0 {
		t.Error("it has written", specs)
	}
	u.new.Configure(u.entry(2, `"memlock": "1Gi"`))
	u.awaitOffer(4)
	if specs := filesMatching(u.new, hookSpecs); len(specs) != 1 {
		t.Error("once it is active, it has written", specs)
	}
}

func TestWithoutAScanTheSpecsOfAnEarlierInstanceStay(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.UseCDI = true
	r.Configure(simnode.Entry("ib", 3, ""))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.Write("/rdma-snapshot.json", "garbage")
	restart(r)
	r.AwaitReadiness("has not been scanned")
	if specs := filesMatching(r, "/var/run/cdi/*.json"); len(specs) != 2 {
		t.Error("the specs are", specs)
	}
}
