// Package fleet makes simulated nodes that are alike, and plants defects in some.
package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// A Node is a host with the InfiniBand rails mlx5_0 to mlx5_3, and the RoCE rails mlx5_4 to mlx5_7.
type Node struct {
	*fakehost.Host
	addresses map[string][]string
}

// A Defect changes a sound node.
type Defect func(Node)

// The defects. No report shows SymbolErrors.
var (
	SlowRail     Defect = func(n Node) { n.SetRate("mlx5_2", 1, 200) }
	NarrowPCIe   Defect = func(n Node) { n.SetPCIe("mlx5_3", "32.0 GT/s PCIe", 8) }
	NeverCabled  Defect = func(n Node) { n.SetState("mlx5_6", 1, fakehost.Down) }
	PortInInit   Defect = func(n Node) { n.SetState("mlx5_1", 1, fakehost.Init) }
	LowMTU       Defect = func(n Node) { n.Write(n.NetdevDir("eth5")+"/mtu", "1500") }
	LimitedPKey  Defect = func(n Node) { n.Write(n.Dir("mlx5_0")+"/ports/1/pkeys/0", "0x7fff") }
	OldFirmware  Defect = func(n Node) { n.Write(n.Dir("mlx5_5")+"/fw_ver", "28.39.1002") }
	OtherBoard   Defect = func(n Node) { n.Write(n.Dir("mlx5_7")+"/board_id", "MT_0000000970") }
	SymbolErrors Defect = func(n Node) { n.Write(n.Dir("mlx5_0")+"/ports/1/counters/symbol_error", "65535") }

	NoAddress Defect = func(n Node) {
		delete(n.addresses, "eth4")
		n.SetAddresses(n.addresses)
	}
	LowMTUOnAllRails Defect = func(n Node) {
		for netdev := range n.addresses {
			n.Write(n.NetdevDir(netdev)+"/mtu", "1500")
		}
	}
	// AbsentCard also gives the later adapters the names that the kernel would.
	AbsentCard Defect = func(n Node) {
		function := filepath.Dir(filepath.Dir(n.Dir("mlx5_2")))
		n.Remove("mlx5_2")
		n.Delete("/sys/bus/pci/devices/" + filepath.Base(function))
		n.Delete(function)
		for i := 3; i < 8; i++ {
			n.Rename(fmt.Sprint("mlx5_", i), fmt.Sprint("mlx5_", i-1))
		}
	}
)

// NewNode makes a sound node in a folder. Its number gives it its addresses.
func NewNode(root string, number int) Node {
	n := Node{Host: fakehost.New(root), addresses: map[string][]string{}}
	adapters := fakehost.GPUNode(8)
	for i := 4; i < 8; i++ {
		netdev := fmt.Sprint("eth", i)
		adapters[i].Ports = fakehost.RoCE(netdev)
		n.addresses[netdev] = []string{fmt.Sprintf("10.%d.%d.%d/16", i, number/200, 1+number%200)}
	}
	n.Add(adapters...)
	n.SetAddresses(n.addresses)
	n.SetModel("Example", "GPU-8")
	return n
}

// Explain returns what a binary of the plugin reports of the node, with the default config.
func (n Node) Explain(ctx context.Context, plugin string) ([]byte, error) {
	return exec.CommandContext(ctx, plugin, "explain", "--output", "json", "--host-root", n.Root).Output()
}

// Write makes the nodes gpu-01 and so on, and writes their reports into a folder that "status --from" reads.
// defects is keyed by the number of a node.
func Write(ctx context.Context, dir, plugin string, nodes int, defects map[int]Defect) error {
	for number := 1; number <= nodes; number++ {
		n := NewNode(filepath.Join(dir, "host"), number)
		if defect := defects[number]; defect != nil {
			defect(n)
		}
		report, err := n.Explain(ctx, plugin)
		if err != nil {
			return fmt.Errorf("explain: %w", err)
		}
		n.Delete("/")

		folder := filepath.Join(dir, "nodes", fmt.Sprintf("gpu-%02d", number))
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(folder, "explain.json"), report, 0o644); err != nil {
			return err
		}
	}
	return nil
}
