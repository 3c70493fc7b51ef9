package kubectl

// test chooses nodes (testnodes.go), starts a pod on each (testpods.go) under an owner that the
// cluster removes by itself (testowner.go), and runs the transfers that fabrictest plans (testrun.go).

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// testFlags are the values of the flags of test.
type testFlags struct {
	fabrictest.Options
	pools       []string
	filter      nodeFilter
	includeBusy bool
	duration    time.Duration
	// trafficClass is nil unless the flag is given.
	trafficClass *int

	image                string
	annotations          []string
	hostNetwork, ipcLock bool
	startTimeout         time.Duration
	output               outputFlag
}

func (a *app) testCommand() *cobra.Command {
	var f testFlags
	var trafficClass int
	command := &cobra.Command{
		Use:   "test --pool NAME",
		Short: "Move data between nodes, and name the ports that fail or are slow",
		Long: "Move data between nodes, and name the ports that fail or are slow.\n\n" +
			"The test starts one pod on each node, in the namespace of -n. Each pod requests the pool as a job does, and runs perftest.\n" +
			"The exit code is 0 if all ports pass, and 1 if a port or a path fails or is slow. It is 2 if something could not be tested.",
		Example: "  kubectl rdma test --pool rdma/ib --image registry.example.com/k8s-rdma-shared-dp-test:1\n" +
			"  kubectl rdma test --pool rdma/roce --image registry.example.com/k8s-rdma-shared-dp-test:1 --node gpu-17 --min-gbps 350",
		Args:              noTestArgument,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("tclass") {
				f.trafficClass = &trafficClass
			}
			return a.test(command.Context(), f)
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&f.pools, "pool", nil, "The pool to test, such as rdma/ib. Repeat the flag for several pools. NAME=N requests N slots on each node")
	f.filter.addSelectorTo(command)
	flags.StringVar(&f.Focus, "node", "", "Test only this node, with a few others as its partners")
	flags.BoolVar(&f.includeBusy, "include-busy", false, "Also test the nodes on which a pod holds the pool's adapters")
	flags.BoolVar(&f.AcrossRails, "across-rails", false, "Also send from each port to another rail")
	flags.Float64Var(&f.MinGbps, "min-gbps", 0, "Count a port as slow below this rate in Gb/s. A port below 80 % of its rail's median is always slow")
	flags.IntVar(&trafficClass, "tclass", 0, "The traffic class for RoCE (default: the class in the pool's env, such as NCCL_IB_TC, or else 0)")
	flags.DurationVar(&f.duration, "duration", 5*time.Second, "How long each transfer moves data")
	flags.IntVar(&f.Parallel, "parallel", fabrictest.DefaultParallel, "The most transfers that run at the same time")
	flags.StringVar(&f.image, "image", a.testImage, "The image of the test's pods")
	flags.StringArrayVar(&f.annotations, "annotation", nil, "Add this KEY=VALUE annotation to the pods, for example to request Multus networks")
	flags.BoolVar(&f.hostNetwork, "host-network", false, "Run the pods with hostNetwork. Use this if your jobs do the same")
	flags.BoolVar(&f.ipcLock, "ipc-lock", false, "Run the pods as root with the capability IPC_LOCK. Use this if your jobs do the same")
	flags.DurationVar(&f.startTimeout, "start-timeout", 3*time.Minute, "How long to wait for the pods to start")
	f.output.addTo(command, formatJSON, formatWide)
	complete(command, "node", a.completeWith((*cluster).nodeNames))
	complete(command, "pool", a.completeWith((*cluster).resourceNames))
	return command
}

func noTestArgument(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return errors.New("test takes no argument: name the pool with --pool, and a single node with --node")
	}
	return nil
}

func (f testFlags) check() error {
	const longest = 10 * time.Minute
	switch {
	case len(f.pools) == 0:
		return errors.New(`name a pool with --pool: "kubectl rdma status" lists the pools`)
	case f.duration < time.Second || f.duration > longest || f.duration%time.Second != 0:
		return errors.New("--duration must be whole seconds, from 1s to 10m")
	case f.Parallel < 1:
		return errors.New("--parallel must be at least 1")
	case f.MinGbps < 0 || math.IsNaN(f.MinGbps) || math.IsInf(f.MinGbps, 0):
		return errors.New("--min-gbps must be a number from 0 up")
	case f.trafficClass != nil && (*f.trafficClass < 0 || *f.trafficClass > math.MaxUint8):
		return errors.New("--tclass must be from 0 to 255")
	case f.startTimeout <= 0:
		return errors.New("--start-timeout must be above 0, such as 3m")
	case strings.TrimSpace(f.image) == "":
		return errors.New("--image must name an image")
	}
	for _, annotation := range f.annotations {
		if !strings.Contains(annotation, "=") {
			return fmt.Errorf("--annotation has %s: write KEY=VALUE", wording.Quote(annotation))
		}
	}
	return nil
}

// A wantedPool is one entry of --pool.
type wantedPool struct {
	resource string
	// slots is 0 unless the user has given a number.
	slots int64
}

func parsePools(entries []string) ([]wantedPool, error) {
	var pools []wantedPool
	for _, entry := range entries {
		resource, number, hasNumber := strings.Cut(strings.TrimSpace(entry), "=")
		slots, err := strconv.ParseInt(number, 10, 32)
		if resource == "" || hasNumber && (err != nil || slots < 1) {
			return nil, fmt.Errorf("--pool has %s: write a name such as rdma/ib, or rdma/ib=8 for that many slots", wording.Quote(entry))
		}
		if !strings.Contains(resource, "/") {
			resource = config.DefaultPrefix + "/" + resource
		}
		if !slices.ContainsFunc(pools, func(p wantedPool) bool { return p.resource == resource }) {
			pools = append(pools, wantedPool{resource: resource, slots: slots})
		}
	}
	return pools, nil
}

func (a *app) test(ctx context.Context, flags testFlags) error {
	pools, poolsErr := parsePools(flags.pools)
	if err := errors.Join(flags.check(), poolsErr); err != nil {
		return err
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	run := newTestRun(c, flags, a.ErrOut)
	if err := run.chooseNodes(ctx, pools); err != nil {
		return err
	}
	result, err := run.measure(ctx)
	if err != nil {
		return err
	}
	if err := printResult(a.Out, flags.output, result, result.Text(flags.output.value == formatWide)); err != nil {
		return err
	}
	return outcome(result.Verdict.IsProblem(), result.Verdict == fabrictest.Untested)
}

// announce says what the test is about to do, so that the user can still stop it.
func (r *testRun) announce() {
	const setUp = 2 * time.Second // perftest sleeps for a second, and then measures the CPU's clock
	load := duration.HumanDuration(time.Duration(r.batches()) * (r.duration + setUp))
	fmt.Fprint(r.messages, safeLines(fmt.Sprintf("Sending traffic between %s for about %s, once their pods run in the namespace %s. Each bad port adds retests.",
		wording.Count(len(r.activeNodes()), "node"), load, r.namespace)))
}

// batches estimates the number of batches on a sound fabric.
func (r *testRun) batches() int {
	const usualPorts = 8 // for a node without a report
	nodes, ports := r.activeNodes(), 0
	for _, n := range nodes {
		if len(n.adapters) == 0 {
			ports += usualPorts
		}
		ports += len(n.adapters)
	}
	return r.Batches(len(nodes), ports)
}
