package daemon_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestTypoIsRefusedAndStaysRefusedAfterAReboot(t *testing.T) {
	good := simnode.Entry("ib", 3, withoutStorage)
	for mistake, correct := range map[string]string{
		"exlude": "exclude", "ifName": "ifNames", "pciAdresses": "ifNames", "rdmaHcaMaxx": "rdmaHcaMax", `"resourcePrefix": "Rdma", "resourceName"`: `"resourceName"`,
		`"ib", "vendors": "mlnx"}`: `"ib"}`,
	} {
		t.Run(correct, func(t *testing.T) {
			r := newWithState(t, 2)
			r.Configure(good)
			r.Start()
			r.AwaitReadiness("")
			r.Configure(strings.Replace(good, correct, mistake, 1))
			r.AwaitLog("keeping the last good config")
			r.AwaitReadiness("") // a bad edit makes no running instance unready

			awaitKept(r, 1)
			r.Stop()
			r.Delete("/run")
			restart(r)
			r.AwaitSlots("ib", 3, 3)
			r.AwaitGrant("mlx5_0 uverbs0")
			r.AwaitReadiness("config.json:1:")
			r.Configure(simnode.Entry("ib", 4, withoutStorage+`, "_comment": "fine"`))
			r.AwaitSlots("ib", 4, 4)
			r.AwaitReadiness("")
		})
	}
}

func TestWithNoStateFolderALostAdapterIsRememberedUntilAReboot(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2)
	r.Configure(simnode.Entry("ib", 3, `"health": {"minActiveDevices": "all"}`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.Remove("mlx5_1")
	r.AwaitLog("is lost")
	restart(r)
	r.AwaitSlots("ib", 0, 3)

	path := filepath.Join(filepath.Dir(awaitKept(r, 1)[0]), "state.json")
	r.Stop()
	editState(t, path, []byte(`"bootID":"`), []byte(`"bootID":"earlier`))
	r.Write(r.ConfigFile, "{")
	restart(r)
	r.AwaitLog("the card 0000:14:00.0 (15b3:1021) is on the PCI bus") // and no longer "lost"
	r.ExpectLogged("cannot read the saved state", 0)
}

func TestTwoInstallationsWithTheSameFlagsKeepTheirOwnConfigs(t *testing.T) {
	t.Parallel()
	first := simnode.New(t, 1)
	second := first.NewDaemon()
	first.Configure(simnode.Entry("ib", 3, ""))
	first.Start()
	before := awaitKept(first, 1)
	first.Configure(simnode.Entry("ib", 3, ""), simnode.Entry("more", 1, ""))
	first.Await("the new folder alone", func() bool { return awaitKept(first, 1)[0] != before[0] })
	second.Write(second.ConfigFile, "{")
	second.Start()
	second.AwaitReadiness("no pool is offered")
	second.Configure(simnode.Entry("other", 5, ""))
	awaitKept(second, 2)

	first.Stop()
	first.Configure(simnode.Entry("ib", 9, `"exlude": {}`))
	restart(first)
	first.AwaitSlots("ib", 3, 3)
	first.AwaitSlots("more", 1, 1)
}
