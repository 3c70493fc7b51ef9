package contract

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	fakefleet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/fleet"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func statusFrom(t *testing.T, dir string, flags ...string) (output string, exitCode int) {
	t.Helper()
	command := exec.CommandContext(t.Context(), binary(t, "kubectl-rdma"), append([]string{"status", "--from", dir}, flags...)...)
	text, err := command.CombinedOutput()
	if command.ProcessState == nil {
		t.Fatal(err)
	}
	return string(text), command.ProcessState.ExitCode()
}

func TestStatusNamesElevenOfTwelveDefectsAmong80NodesAndNoSoundNode(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rig.Must(t, fakefleet.Write(t.Context(), dir, binary(t, plain), 80, map[int]fakefleet.Defect{
		3: fakefleet.SlowRail, 9: fakefleet.NarrowPCIe, 14: fakefleet.NeverCabled, 20: fakefleet.PortInInit,
		27: fakefleet.AbsentCard, 33: fakefleet.LowMTU, 41: fakefleet.NoAddress, 48: fakefleet.LimitedPKey,
		55: fakefleet.LowMTUOnAllRails, 62: fakefleet.OldFirmware, 70: fakefleet.OtherBoard, 77: fakefleet.SymbolErrors,
	}))

	const want = `POOL       NODES  SERVING  ADAPTERS
rdma/ib    80     80       318 of 320
rdma/roce  80     80       319 of 320

KIND           NODES  ADAPTERS EACH
Example GPU-8  80     8

gpu-09  PCIeLinkSlow  mlx5_3 runs at PCIe x8 of x16, and carries 252 of 400 Gb/s: reseat the card
gpu-27  differs       3 adapters in rdma/ib (missing: 0000:1b:00.0); 79 nodes have 4
gpu-14  differs       mlx5_6 port 1 is DOWN; 637 ports are ACTIVE
gpu-20  differs       mlx5_1 port 1 is INIT; 637 ports are ACTIVE
gpu-41  differs       mlx5_4 port 1 has no address; 318 ports have an address
gpu-48  differs       mlx5_0 port 1 has limited P_Key membership; 317 ports have full P_Key membership
gpu-03  differs       mlx5_2 port 1 runs at 200 Gb/s; 636 ports run at 400 Gb/s
gpu-33  differs       mlx5_5 port 1 has MTU 1500; 314 ports have MTU 9000
gpu-55  differs       mlx5_4 port 1, mlx5_5 port 1, mlx5_6 port 1 (and 1 more) have MTU 1500; 314 ports have MTU 9000
gpu-70  differs       mlx5_7 has the board MT_0000000970; 638 adapters have the board MT_0000000838
gpu-62  differs       mlx5_5 has firmware 28.39.1002; 638 adapters have firmware 28.43.1014

Reports that come from files, and not from a running plugin: 80.
80 nodes: 1 with a problem, 10 with a difference, 0 unknown.
`
	got, code := statusFrom(t, dir)
	if diff := cmp.Diff(want, got); diff != "" || code != 1 {
		t.Errorf("the exit code is %d, and the output (-want +got):\n%s", code, diff)
	}
}

func TestStatusIsQuietOnASoundFleetOfMixedHardware(t *testing.T) {
	t.Parallel()
	uplink := fakehost.Adapter{Name: "uplink", PCI: "0000:f0:00.0", Ports: fakehost.RoCE("eno1")}
	spare := fakehost.Adapter{Name: "spare", PCI: "0000:f0:00.1", Ports: []fakehost.Port{{Layer: fakehost.Ethernet, State: fakehost.Down, Netdev: "eno2"}}}
	kinds := map[string]func(h *fakehost.Host, number int){
		"cpu": func(*fakehost.Host, int) {},
		"cpu-with-a-spare-port": func(h *fakehost.Host, _ int) {
			h.Add(uplink, spare)
			h.SetDefaultRoute("eno1")
		},
		"gpu-with-spare-ports": func(h *fakehost.Host, _ int) {
			h.Add(append(fakehost.GPUNode(4), spare)...)
			h.SetState("mlx5_3", 1, fakehost.Down)
		},
		"gpu-with-other-names": func(h *fakehost.Host, number int) {
			h.Add(fakehost.GPUNode(2)...)
			h.SetRate("mlx5_1", 1, 200)
			h.Write(h.Dir("mlx5_1")+"/board_id", "MT_0000000223")
			if number == 1 {
				h.Rename("mlx5_0", "zebra")
			}
		},
		"cloud": func(h *fakehost.Host, number int) {
			h.Add(fakehost.Adapter{Name: "mlx5_0", PCI: fmt.Sprintf("%04x:00:00.0", 0x100+number)})
		},
	}
	dir := t.TempDir()
	for kind, build := range kinds {
		for number := range 4 {
			n := fakefleet.Node{Host: fakehost.New(t.TempDir())}
			n.SetModel("Example", kind)
			build(n.Host, number)
			report, err := n.Explain(t.Context(), binary(t, plain))
			rig.Must(t, err)
			folder := filepath.Join(dir, "nodes", fmt.Sprint(kind, "-", number))
			rig.Must(t, os.MkdirAll(folder, 0o755))
			rig.Must(t, os.WriteFile(filepath.Join(folder, "explain.json"), report, 0o644))
		}
	}
	if got, code := statusFrom(t, dir, "--strict"); code != 0 || !strings.HasSuffix(got, "20 nodes: no problem, and no node differs from most of its kind.\n") {
		t.Errorf("the exit code is %d, after:\n%s", code, got)
	}
}
