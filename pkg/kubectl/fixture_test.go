package kubectl

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// A fixture is a cluster with the nodes n1 and so on. Each has the plugin's pod plugin-n1, and rdma/ib with mlx5_0 and mlx5_1.
type fixture struct {
	*kubeapi.Cluster
	t          *testing.T
	kubeconfig string
	// reports is keyed by the name of a plugin's pod. An entry of outputs replaces all answers of a pod.
	reports map[string]*report.Explanation
	outputs map[string]func(command []string) kubeapi.Output

	mu sync.Mutex
	// commands has those that each pod has run.
	commands map[string][]string
}

func newFixture(t *testing.T, nodes int) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{
		Cluster: kubeapi.New(), t: t,
		reports:  map[string]*report.Explanation{},
		outputs:  map[string]func([]string) kubeapi.Output{},
		commands: map[string][]string{},
	}
	for number := 1; number <= nodes; number++ {
		name := fmt.Sprint("n", number)
		kubeapi.SetSlots(f.AddNode(name), "rdma/ib", 4, 4)
		f.AddPlugin(name, "plugin-"+name)
		f.reports["plugin-"+name] = soundReport()
	}
	f.Exec = f.exec
	kubeconfig, stop, err := f.Start(t.TempDir())
	rig.Must(t, err)
	t.Cleanup(stop)
	f.kubeconfig = kubeconfig
	return f
}

func soundReport() *report.Explanation {
	r := &report.Explanation{
		Version: report.Version, Running: true, Model: "R1", ConfigHash: "abc",
		Pools: []report.Pool{{Resource: "rdma/ib", Offered: true, AllocationMode: "allDevices", HealthySlots: 4}},
	}
	for i := range 2 {
		name := fmt.Sprint("mlx5_", i)
		r.Devices = append(r.Devices, report.Device{
			Name: name, Kind: "pf", PCIAddress: fmt.Sprintf("0000:%d0:00.0", i+1), Firmware: "28.43",
			Ports: []report.Port{{Number: 1, State: "ACTIVE"}},
		})
		r.Pools[0].Members = append(r.Pools[0].Members, report.Verdict{Device: name, Reason: "it matches"})
	}
	return r
}

var deadLink = report.Problem{Reason: "LinkDown", Condition: report.Healthy, Device: "mlx5_0", Fact: "mlx5_0 port 1 is DOWN", Fix: "check the cable"}

func jsonOf(r *report.Explanation) string {
	data, _ := json.Marshal(r)
	return string(data)
}

func (f *fixture) exec(_ context.Context, pod string, command []string) kubeapi.Output {
	f.mu.Lock()
	f.commands[pod] = append(f.commands[pod], strings.Join(command, " "))
	f.mu.Unlock()
	switch {
	case f.outputs[pod] != nil:
		return f.outputs[pod](command)
	case f.reports[pod] == nil:
		return kubeapi.Output{Stderr: "not found", ExitCode: 127}
	case slices.Contains(command, "snapshot"):
		return kubeapi.Output{Stdout: "the snapshot of " + pod}
	}
	return kubeapi.Output{Stdout: jsonOf(f.reports[pod])}
}

func (f *fixture) commandsOf(pod string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.commands[pod])
}

// answer makes a pod give one output for any command.
func (f *fixture) answer(pod string, output kubeapi.Output) {
	f.outputs[pod] = func([]string) kubeapi.Output { return output }
}

// forbid takes away the rights to these resources.
func (f *fixture) forbid(resources ...string) {
	f.Allows = func(resource, _ string) bool { return !slices.Contains(resources, resource) }
}

// allowOnly leaves only the rights in one namespace.
func (f *fixture) allowOnly(namespace string) {
	f.Allows = func(_, asked string) bool { return asked == namespace }
}

// addJob adds a pod in the namespace ml, whose container "main" runs on n1 with one slot of rdma/ib.
func (f *fixture) addJob(name string) *corev1.Pod {
	slot := corev1.ResourceList{"rdma/ib": resource.MustParse("1")}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: name, UID: types.UID("uid-" + name)},
		Spec: corev1.PodSpec{
			NodeName:   "n1",
			Containers: []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Limits: slot, Requests: slot}}},
		},
		Status: corev1.PodStatus{
			Phase:             corev1.PodRunning,
			ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
		},
	}
	f.Pods = append(f.Pods, pod)
	return pod
}

// A result is what one run of the program has printed.
type result struct {
	t              *testing.T
	stdout, stderr string
	code           int
}

func runProgram(ctx context.Context, t *testing.T, args ...string) result {
	t.Helper()
	streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
	code := run(ctx, Build{Version: "v9", TestImage: "example.com/test:9"}, args, streams)
	return result{t: t, stdout: stdout.String(), stderr: stderr.String(), code: code}
}

func (f *fixture) run(args ...string) result {
	f.t.Helper()
	return runProgram(f.t.Context(), f.t, append([]string{"kubectl-rdma", "--kubeconfig", f.kubeconfig}, args...)...)
}

// text has both streams, with one space between all words of a line.
func (r result) text() string {
	var lines []string
	for line := range strings.Lines(r.stdout + r.stderr) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n") + "\n"
}

// expect checks the exit code, and that the text has each part.
func (r result) expect(code int, parts ...string) result {
	r.t.Helper()
	if r.code != code {
		r.t.Errorf("the exit code is %d, want %d, after:\n%s", r.code, code, r.text())
	}
	for _, part := range parts {
		if !strings.Contains(r.text(), part) {
			r.t.Errorf("%q is not in:\n%s", part, r.text())
		}
	}
	return r
}

func (r result) expectNo(parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if strings.Contains(r.text(), part) {
			r.t.Errorf("%q is in:\n%s", part, r.text())
		}
	}
}

func expectEqual(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
