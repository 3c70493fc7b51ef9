package contract

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	library "tags.cncf.io/container-device-interface/pkg/cdi"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

const network = `"networks": [{"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}]`

// newRoCENode returns a way to set further keys of its pool rdma/roce.
func newRoCENode(t *testing.T) (n node, configure func(more string)) {
	t.Helper()
	t.Parallel()
	n = node{simnode.New(t, 0).Node}
	n.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:3b:00.0", Ports: fakehost.RoCE("eth0")})
	n.Write("/rdma-snapshot.json", `{"version": 1, "subnets": {"eth0": ["192.168.20.7/24"]}}`)
	n.WatchRegistry()
	return n, func(more string) {
		n.Write("/config.json", simnode.Pools(`{"resourceName": "roce", "rdmaHcaMax": 3, "devices": "eth0", `+more+`}`))
	}
}

// hooksOf resolves names as a runtime does, and returns the program and the tasks.
func (n node) hooksOf(names []string) (program, tasks string, err error) {
	cache, err := library.NewCache(library.WithAutoRefresh(false), library.WithSpecDirs(n.Path(cdiDir)))
	for _, name := range names {
		device := cache.GetDevice(name)
		if device == nil {
			return "", "", fmt.Errorf("%s is not defined: %v", name, cache.GetErrors())
		}
		for _, hook := range device.ContainerEdits.Hooks {
			program, tasks = hook.Path, tasks+hook.Args[2]
		}
	}
	return program, tasks, err
}

func TestAHooksNameKeepsItsMeaningThroughEditsUpgradesAndAReboot(t *testing.T) {
	n, configure := newRoCENode(t)
	flags := []string{"--config-file", n.Path("/config.json"), "--hook-dir", "/hook"}
	configure("")
	plugin := n.start(plain, flags...)
	n.AwaitSlots("roce", 3, 3)
	for _, dir := range []string{"/hook", cdiDir} {
		if _, err := os.Stat(n.Path(dir)); err == nil {
			t.Errorf("%s is there, and no pool asks for the hook", dir)
		}
	}
	awaitNames := func(count int) {
		n.Await(fmt.Sprint(count, " names"), func() bool {
			response, err := n.Kubelet.Allocate("rdma/roce", "0")
			return err == nil && len(response.GetCdiDevices()) == count && len(response.GetDevices()) > 0
		})
	}
	configure(`"memlock": "1Ki", ` + network)
	awaitNames(3)
	response, err := n.Kubelet.Admit("job", "rdma/roce", 1)
	rig.Must(t, err)
	_, names, err := library.ParseAnnotations(response.GetAnnotations())
	rig.Must(t, err)
	first, granted, err := n.hooksOf(names)
	if err != nil || !regexp.MustCompile(`"memlock":1024}.*"rail"`).MatchString(granted) || exec.CommandContext(t.Context(), n.Path(first), "version").Run() != nil {
		t.Fatalf("the pod gets %s %s: %v", first, granted, err)
	}
	expectGranted := func(isFirst bool) {
		t.Helper()
		rig.Eventually(t, func() error {
			program, tasks, err := n.hooksOf(names)
			if err == nil && (tasks != granted || (program == first) != isFirst) {
				err = fmt.Errorf("the pod now gets %s %s", program, tasks)
			}
			return err
		})
	}
	configure(`"memlock": "2Ki"`)
	awaitNames(2)
	expectGranted(true)
	configure("")
	awaitNames(0)
	rig.Must(t, plugin.Stop(syscall.SIGTERM))
	n.Delete(cdiDir) // only now, or the first instance would write the specs again
	plugin = n.start(plain, flags...)
	expectGranted(true)

	configure(`"apis": ["devicePlugin", "dra"]`)
	rig.Must(t, plugin.Stop(syscall.SIGTERM))
	n.start(dra, flags...)
	expectGranted(false)
	if _, err := os.Stat(n.Path(first)); err != nil {
		t.Error("a container that is starting has lost its hook:", err)
	}
}

func TestAPoolOffersNothingUntilItsHookIsInPlace(t *testing.T) {
	n, configure := newRoCENode(t)
	configure(`"memlock": "1Gi"`)
	n.Write("/hook", "not a folder")
	for _, c := range [][2]string{{"", "need --hook-dir"}, {"/hook", "copy the hook to /hook"}} {
		plugin := n.start(plain, "--config-file", n.Path("/config.json"), "--hook-dir", c[0])
		n.Await(c[1], func() bool { return plugin.Log.Count(c[1]) > 0 })
		if n.AwaitSlots("roce", 0, 3); c[0] == "" {
			rig.Must(t, plugin.Stop(syscall.SIGTERM))
		}
	}
	n.Delete("/hook")
	n.AwaitSlots("roce", 3, 3)
}

func TestAnEditOfASubnetWaitsForItsPods(t *testing.T) {
	n, configure := newRoCENode(t)
	configure(network)
	n.SetGID("mlx5_0", 4, "10.20.7.9", "rdma2")
	plugin := n.start(plain, "--config-file", n.Path("/config.json"), "--hook-dir", "/hook")
	n.AwaitSlots("roce", 3, 3)
	if explanation := string(n.explain(plain, "--config-file", n.Path("/config.json"))); !strings.Contains(explanation, `"10.20.7.0/24"`) {
		t.Errorf("explain lacks the block: %s", explanation)
	}
	gives := func(subnet string) bool {
		response, _ := n.Kubelet.Allocate("rdma/roce", "0")
		return strings.Contains(fmt.Sprint(response.GetCdiDevices()), subnet)
	}
	configure(strings.Replace(network, "10.20.", "10.30.", 1))
	n.Await("the refusal", func() bool { return plugin.Log.Count("pods still have addresses in its podSubnet 10.20.0.0/16") > 0 })
	if !gives("10.20.0.0") {
		t.Error("the edit is in force")
	}
	n.Delete(n.Dir("mlx5_0") + "/ports/1/gids")
	n.Await("the edit", func() bool { return gives("10.30.0.0") })
}
