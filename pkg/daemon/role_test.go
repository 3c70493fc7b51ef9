package daemon_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/configs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

// An upgrade is an instance that serves rdma/ib through one API, and its successor.
type upgrade struct {
	api      config.API
	old, new *simnode.Daemon
}

// newUpgrade returns once the old instance serves. The new one shares kubelet's
// folders and the state, and has its own view of the rest, as a pod has.
func newUpgrade(t *testing.T, api config.API) upgrade {
	t.Helper()
	t.Parallel()
	u := upgrade{api: api, old: simnode.New(t, 2), new: simnode.New(t, 2)}
	u.old.WatchRegistry()
	u.new.Kubelet.Stop()
	u.new.Kubelet, u.new.API, u.new.Options.Kubeconfig = u.old.Kubelet, u.old.API, u.old.API.Kubeconfig
	u.old.Mkdir("/run")
	for _, shared := range []string{"/var/lib/kubelet", "/run"} {
		u.new.Delete(shared)
		rig.Must(t, os.Symlink(u.old.Path(shared), u.new.Path(shared)))
	}
	for _, d := range []*simnode.Daemon{u.old, u.new} {
		d.Options.StateDir, d.Options.UseCDI, d.Options.ReportToNode = "/run/state", true, true
		if api == config.DRA {
			d.WithDRA()
		}
	}
	u.old.Configure(u.entry(1, ""))
	u.new.Configure(u.entry(2, ""))
	u.old.Start()
	u.old.AwaitReadiness("")
	u.awaitOffer(2)
	awaitReport(u.old, "True")
	// This condition can come a write later, since it waits until the pool is served.
	u.old.Await("the second condition", func() bool { return strings.HasPrefix(u.old.API.Condition(report.ConfigOK), "True") })
	return u
}

func (u upgrade) entry(slots int, more string) string {
	return simnode.Entry("ib", slots, fmt.Sprintf(`"allocationMode": "perDevice", "apis": %q, %s`, u.api, more))
}

// offer counts the slots that Kubernetes can give to pods.
func (u upgrade) offer() (slots int) {
	u.old.API.With(func(o *apiserver.Objects) {
		for _, slice := range o.Slices {
			for _, d := range slice.Spec.Devices {
				capacity := d.Capacity["slots"].Value
				slots += int(capacity.Value())
			}
		}
	})
	return slots + len(u.old.Kubelet.State("rdma/ib").Healthy())
}

func (u upgrade) awaitOffer(slots int) {
	u.old.T.Helper()
	u.old.Await(fmt.Sprint(slots, " slots"), func() bool { return u.offer() == slots })
}

// traces describes all that an instance can write.
func (u upgrade) traces() string {
	state, _ := os.ReadFile(u.old.Path(stateFile))
	specs, _ := filepath.Glob(u.new.Path("/var/run/cdi/*.json"))
	sockets, _ := filepath.Glob(u.old.Path("/var/lib/kubelet/*/rdma-*"))
	return fmt.Sprint(u.offer(), u.old.API.Writes(), u.old.Kubelet.State("rdma/ib").Lists, specs, sockets, string(state))
}

func forEachAPI(t *testing.T, test func(*testing.T, upgrade)) {
	t.Helper()
	for _, api := range []config.API{config.DevicePlugin, config.DRA} {
		t.Run(string(api), func(t *testing.T) { test(t, newUpgrade(t, api)) })
	}
}

func TestInstanceThatIsNotFitStandsByAndWritesNothing(t *testing.T) {
	// Each spoils the new instance, and returns the repair.
	for complaint, spoil := range map[string]func(upgrade) func(){
		"scan for RDMA devices": func(u upgrade) func() {
			u.new.Write("/rdma-snapshot.json", "garbage")
			return func() { u.new.SetExclusive(false); u.new.MakeFile("event") }
		},
		"CDI spec": func(u upgrade) func() {
			u.new.Write("/var/run/cdi", "not a folder")
			return func() { u.new.Delete("/var/run/cdi") }
		},
		"numaHints": func(u upgrade) func() {
			u.new.Options.StateDir = "/run/other" // or the last good config would stand in
			u.new.Configure(u.entry(2, `"numaHints": 2`), simnode.Entry("other", 1, ""))
			return func() { u.new.Configure(u.entry(2, "")) }
		},
		"the config file is refused": func(u upgrade) func() {
			u.new.Write(u.new.ConfigFile, "{")
			return func() { u.new.Configure(u.entry(2, "")) }
		},
		"waits for the node's labels": func(u upgrade) func() {
			u.old.API.Label(map[string]string{"a": "b"})
			u.old.API.WithholdLabels.Store(true)
			u.new.Configure(u.entry(2, `"nodeSelector": {"a": "b"}`))
			return func() { u.old.API.WithholdLabels.Store(false) }
		},
	} {
		t.Run(complaint, func(t *testing.T) {
			t.Parallel()
			forEachAPI(t, func(t *testing.T, u upgrade) {
				t.Helper()
				repair := spoil(u)
				before := u.traces()
				u.new.Start()
				u.new.AwaitLog("standing by")
				u.new.AwaitReadiness(complaint)
				if after := u.traces(); after != before {
					t.Errorf("a standby has changed\n%s\ninto\n%s", before, after)
				}
				repair()
				u.new.AwaitReadiness("")
				u.awaitOffer(4)
				u.old.AwaitLog("a newer instance has taken over")
			})
		})
	}
}

func TestNewInstanceWaitsForASlowAdapter(t *testing.T) {
	forEachAPI(t, func(t *testing.T, u upgrade) {
		t.Helper()
		release := u.new.Hang(u.new.Dir("mlx5_1") + "/ports/1/link_layer")
		defer release()
		// Without a peer the first scan waits for half a second, and with one for two.
		defer time.AfterFunc(time.Second, release).Stop()
		u.new.Start()
		u.awaitOffer(4)
		if u.new.ExpectLogged("pool offers", 1); u.new.Log.Count("devices=mlx5_0,mlx5_1") != 1 {
			t.Error("it took over without the slow adapter")
		}
	})
}

func TestSupersededInstanceWritesNothingUntilItsSuccessorIsGone(t *testing.T) {
	forEachAPI(t, func(t *testing.T, u upgrade) {
		t.Helper()
		u.new.Start()
		u.new.AwaitReadiness("")
		u.awaitOffer(4)
		u.old.AwaitLog("a newer instance has taken over")
		written := func() string {
			state, _ := os.ReadFile(u.old.Path(stateFile))
			spec, _ := os.ReadFile(u.old.Path("/var/run/cdi/nvidia.com-k8s-rdma-shared-dp.json"))
			return fmt.Sprint(u.old.API.Writes(), string(state), string(spec))
		}
		before := written()
		u.old.Remove("mlx5_1") // only the old instance sees this
		u.old.AwaitLog("is lost")
		u.old.Remove("mlx5_0") // by then it has had time to report the first
		u.old.AwaitLog("mlx5_0 (0000:13:00.0) is lost")
		if after := written(); after != before {
			t.Errorf("it has changed\n%s\ninto\n%s", before, after)
		}
		u.new.Stop()
		u.awaitOffer(0)
		u.old.Await("its report", func() bool { return strings.HasPrefix(conditionOf(u.old), "False AdapterLost") })
	})
}

// While kubelet is away, so is the old instance's socket for Register.
func TestStandbyStepsBackAfterARestartOfKubelet(t *testing.T) {
	u := newUpgrade(t, config.DevicePlugin)
	u.old.Stop()
	u.old.Options.Route, u.new.Options.Route = deviceplugin.Legacy, deviceplugin.Legacy
	u.old.Start()
	u.old.AwaitReadiness("")
	u.new.Write("/var/run/cdi", "not a folder")
	u.new.Start()
	u.new.AwaitLog("standing by")
	u.old.Kubelet.Stop()
	u.new.AwaitLog("taking over")
	u.old.Kubelet.Start()
	u.old.Await("the old instance alone", func() bool {
		sockets, _ := filepath.Glob(u.old.Kubelet.PluginDir() + "/rdma-*")
		return len(sockets) == 1 && u.offer() == 2
	})
}

func TestAnUpgradeStopsWhereTheUplinkIsThePoolsOnlyAdapter(t *testing.T) {
	t.Parallel()
	old := simnode.New(t, 0)
	old.WatchRegistry()
	old.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:01:00.0", Ports: fakehost.RoCE("eth0")})
	old.SetDefaultRoute("eth0")
	next := old.NewDaemon()
	old.Options.StateDir, next.Options.StateDir, next.Options.ReportToNode = "/run/state", "/run/state", true
	old.Write(old.ConfigFile, strings.Replace(configs.Default, `"withholdUplink": true,`, "", 1))
	next.Write(next.ConfigFile, configs.Default)
	old.Start()
	old.AwaitSlots("roce", 63, 63)
	_, err := old.Kubelet.Admit("job", "rdma/roce", 1)
	rig.Must(t, err)

	const complaint = "rdma/roce still has the node's uplink"
	next.Start()
	next.AwaitLog("standing by")
	next.AwaitReadiness(complaint)
	old.Stop()
	next.AwaitLog("registered with kubelet")
	next.AwaitSlots("roce", 63, 63)
	next.AwaitReadiness(complaint)

	next.HangUp()
	next.AwaitSlots("roce", 0, 0)
	next.AwaitReadiness("")
	rig.Eventually(t, func() error { return next.Kubelet.StartContainer("job") })
	next.Await("a healthy node", func() bool { return strings.HasPrefix(next.API.Condition(report.Healthy), "True") })
}

func TestAnInstanceToWhichNetlinkHasNotAnsweredDoesNotTakeOver(t *testing.T) {
	old := newRoCENode(t)
	old.Configure(roceEntry(2, "10.20.0.0/16"))
	old.Start()
	old.AwaitSlots("ib", 2, 2)

	const facts = `{"version": 1, "subnets": {"eth0": ["192.168.20.7/24"]}`
	old.Write("/rdma-snapshot.json", facts+`, "pendingNetdevs": ["eth0"]}`)
	next := old.NewDaemon()
	giveHookDir(next)
	next.Configure(roceEntry(2, "10.20.0.0/16"))
	next.Start()
	next.AwaitLog("standing by")
	next.AwaitReadiness("withheld until netlink answers")
	old.AwaitSlots("ib", 2, 2) // its last answer stands

	old.Write("/rdma-snapshot.json", facts+"}")
	next.AwaitReadiness("")
	old.AwaitSlots("ib", 2, 2)
}
