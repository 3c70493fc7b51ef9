// Command demo runs the real binary on a simulated host, beside a stand-in
// kubelet, and then "kubectl rdma status" on a simulated fleet. It needs no root,
// and writes only to a temporary folder.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	fakefleet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/fleet"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const commands = "github.com/k8srdmashareddp/k8s-rdma-shared-dp/cmd/"

const config = `{"configList": [
  {"resourceName": "ib", "rdmaHcaMax": 4, "selectors": {"linkTypes": ["infiniband"]},
   "allocationMode": "perDevice", "health": {"gracePeriodSeconds": 0}, "envPresets": ["nccl"],
   "deviceFiles": ["uverbs", "rdma_cm"]},
  {"resourceName": "storage", "rdmaHcaMax": 100, "devices": ["mlx5_7"]}
]}`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

type demo struct {
	out     io.Writer
	host    *fakehost.Host
	kubelet *fakekubelet.Kubelet
	plugin  *rig.Process
	binary  string
	flags   []string
}

func run(ctx context.Context, out io.Writer) error {
	root, err := os.MkdirTemp("", "rdma-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	d := demo{out: out, host: fakehost.New(root), kubelet: &fakekubelet.Kubelet{HostRoot: root}}
	d.binary, d.flags = d.host.Path("k8s-rdma-shared-dp"), []string{"--host-root", root, "--config-file", d.host.Path("config.json"), "--state-dir", "/run/state"}
	// These are the flags of "make build", so that both use the same compiled packages.
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-tags", "grpcnotrace,urfave_cli_no_template", "-ldflags", "-s -w",
		"-o", root, commands+"k8s-rdma-shared-dp", commands+"kubectl-rdma")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, output)
	}
	d.host.Add(fakehost.GPUNode(8)...)
	d.host.Write("config.json", config)
	d.kubelet.Start()
	defer d.kubelet.Stop()
	d.plugin = rig.Start(d.binary, d.flags...)
	defer d.plugin.Stop(syscall.SIGTERM) //nolint:errcheck // The demo is over.
	if err := d.play(ctx); err != nil {
		return fmt.Errorf("%w\nThe plugin's log:\n%s", err, d.plugin.Log)
	}
	return d.showFleet(ctx)
}

// showFleet compares the reports of some simulated nodes.
func (d demo) showFleet(ctx context.Context) error {
	fmt.Fprintln(d.out, `Three of 8 other nodes have a defect. "kubectl rdma status" compares them all:`)
	dir := d.host.Path("fleet")
	defects := map[int]fakefleet.Defect{2: fakefleet.AbsentCard, 5: fakefleet.NarrowPCIe, 7: fakefleet.OldFirmware}
	if err := fakefleet.Write(ctx, dir, d.binary, 8, defects); err != nil {
		return err
	}
	status := exec.CommandContext(ctx, d.host.Path("kubectl-rdma"), "status", "--from", dir)
	output, err := status.CombinedOutput()
	const foundProblem = 1
	if status.ProcessState.ExitCode() != foundProblem {
		return errors.Join(fmt.Errorf("status should find a problem:\n%s", output), err)
	}
	for line := range strings.Lines(string(output)) {
		fmt.Fprintln(d.out, strings.TrimRight("  "+line, " \n"))
	}
	return nil
}

func (d demo) play(ctx context.Context) error {
	if err := d.scene("The plugin starts on a simulated node with 8 adapters.", func() {}, 32, 0); err != nil {
		return err
	}
	fmt.Fprintln(d.out, "Two pods each request rdma/ib: 2 from a perDevice pool. Each gets two adapters on one PCIe switch.")
	for _, pod := range []string{"a", "b"} {
		grant, err := d.kubelet.Admit(pod, "rdma/ib", 2)
		if err != nil {
			return err
		}
		var files []string
		for _, device := range grant.GetDevices() {
			files = append(files, strings.TrimPrefix(device.GetHostPath(), "/dev/infiniband/"))
		}
		fmt.Fprintf(d.out, "  pod %s: /dev/infiniband/{%s}  NCCL_IB_HCA=%s\n", pod, strings.Join(files, ","), grant.GetEnvs()["NCCL_IB_HCA"])
	}
	if err := d.scene("kubelet restarts, and deletes the plugin's sockets.", d.kubelet.Restart, 32, 0); err != nil {
		return err
	}
	if err := d.scene("The driver of mlx5_5 is unbound.", func() { d.host.Remove("mlx5_5") }, 28, 0); err != nil {
		return err
	}
	if err := d.quoteLog(`level=WARN msg="(mlx5_5 .* has no RDMA device)`); err != nil {
		return err
	}

	fmt.Fprintln(d.out, "An edit has a typo. It is refused, and the last good config stays in use.")
	d.host.Write("config.json", strings.Replace(config, "rdmaHcaMax", "rdmaHcaMaxx", 1))
	if err := d.quoteLog(`(the key .* the nearest known key is \\"\w+\\")`); err != nil {
		return err
	}

	fmt.Fprintln(d.out, `Why is rdma/storage empty? "explain" says, among other things:`)
	explanation, err := exec.CommandContext(ctx, d.binary, append(d.flags, "explain")...).Output()
	if err != nil {
		return fmt.Errorf("explain: %w", err)
	}
	_, storage, _ := strings.Cut(string(explanation), "\nrdma/storage\n")
	storage, _, _ = strings.Cut(storage, "\n\n")
	fmt.Fprintln(d.out, storage[strings.LastIndex(storage, "\n  out ")+1:])

	fix := func() {
		d.host.Write("config.json", strings.Replace(config, `"devices": ["mlx5_7"]`, `"selectors": {"rdmaDevices": ["mlx5_7"]}`, 1))
	}
	return d.scene("The config is fixed, with no restart.", fix, 28, 100)
}

// quoteLog waits for a line of the plugin's log, and prints the part in brackets.
func (d demo) quoteLog(pattern string) error {
	var match []string
	if d.kubelet.Await(time.Minute, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(d.plugin.Log.String())
		return match != nil
	}) != nil {
		return fmt.Errorf("the log has no line like %s", pattern)
	}
	fmt.Fprintln(d.out, "  the log says:", strings.ReplaceAll(match[1], `\"`, `"`))
	return nil
}

// scene makes a change, and waits until kubelet has these numbers of Healthy slots.
func (d demo) scene(title string, change func(), ib, storage int) error {
	fmt.Fprintln(d.out, title)
	change()
	has := func(resource string, healthy int) bool {
		state := d.kubelet.State(resource)
		return state.Live && len(state.Healthy()) == healthy
	}
	if err := d.kubelet.Await(time.Minute, func() bool { return has("rdma/ib", ib) && has("rdma/storage", storage) }); err != nil {
		return fmt.Errorf("waiting for %d and %d slots: %w", ib, storage, err)
	}
	fmt.Fprintf(d.out, "  healthy slots: rdma/ib has %d, rdma/storage has %d\n",
		len(d.kubelet.State("rdma/ib").Healthy()), len(d.kubelet.State("rdma/storage").Healthy()))
	return nil
}
