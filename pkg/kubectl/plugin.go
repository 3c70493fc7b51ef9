package kubectl

// This file recognises a pod of the plugin, and runs the plugin's commands in it.

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

const (
	programName = "k8s-rdma-shared-dp"
	// namePrefix starts the names of both programs, and that of the image of Mellanox's plugin.
	namePrefix = "k8s-rdma-shared-d"
	configDir  = "/k8s-rdma-shared-dev-plugin"

	// flagThatStopsOriginal must be the first argument of each command. The program of Mellanox's plugin has the
	// same path, and ignores a command: it would start a second plugin on the node. But it exits at a flag that it lacks.
	flagThatStopsOriginal = "--log-format=text"
)

// pathFlags are the plugin's flags that tell its commands where to look.
var pathFlags = []string{"config-file", "host-root", "kubelet-root-dir", "state-dir"}

// A plugin is one pod of ours, or of Mellanox's plugin. Only a command can tell which.
type plugin struct {
	container
	node string
	// installation is the same for the old pod and the new one during a rollout.
	installation string
	// command is the program, with those of its flags that a command needs.
	command []string
	// configMap is empty if the config does not come from one.
	configMap string
	created   time.Time
	// notRunning tells why the container does not run, or is empty.
	notRunning            string
	isReady, hasRestarted bool
}

// pluginContainer returns the plugin's container in a pod, or nil. It asks for a mount of kubelet's
// folder, which only a privileged namespace allows. So a tenant's pod cannot pass for the plugin.
func pluginContainer(spec *corev1.PodSpec) *corev1.Container {
	isKubeletFolder := func(v corev1.Volume) bool {
		return v.HostPath != nil && slices.Contains([]string{"device-plugins", "kubelet"}, path.Base(v.HostPath.Path))
	}
	if !slices.ContainsFunc(spec.Volumes, isKubeletFolder) {
		return nil
	}
	for i, c := range spec.Containers {
		if configVolume(c) != "" || strings.Contains(c.Image, namePrefix) {
			return &spec.Containers[i]
		}
	}
	return nil
}

// configVolume returns the name of the volume that has the config, or "".
func configVolume(c corev1.Container) string {
	for _, mount := range c.VolumeMounts {
		if path.Clean(mount.MountPath) == configDir || path.Dir(mount.MountPath) == configDir {
			return mount.Name
		}
	}
	return ""
}

// asPlugin reports false for a pod that is not the plugin's.
func asPlugin(pod *corev1.Pod) (plugin, bool) {
	c := pluginContainer(&pod.Spec)
	if c == nil || pod.Spec.NodeName == "" {
		return plugin{}, false
	}
	p := plugin{
		container:    container{namespace: pod.Namespace, pod: pod.Name, name: c.Name},
		node:         pod.Spec.NodeName,
		installation: pod.Namespace + "/" + pod.Name,
		command:      commandOf(*c),
		created:      pod.CreationTimestamp.Time,
	}
	if owner := metav1.GetControllerOf(pod); owner != nil {
		p.installation = pod.Namespace + "/" + owner.Name
	}
	for _, v := range pod.Spec.Volumes {
		if v.Name == configVolume(*c) && v.ConfigMap != nil {
			p.configMap = v.ConfigMap.Name
		}
	}

	status := statusOf(pod, c.Name)
	p.isReady = status.Ready && pod.DeletionTimestamp == nil
	p.hasRestarted = status.RestartCount > 0
	if status.State.Running == nil {
		waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
		p.notRunning = cmp.Or(waiting.Reason, pod.Status.Reason, string(pod.Status.Phase), "it has no status yet")
	}
	return p, true
}

// statusOf returns zero if the container has no status yet.
func statusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// commandOf returns the start of a command in the plugin's container.
// An exec gets the container's variables, and not its arguments, so it repeats those that matter.
func commandOf(c corev1.Container) []string {
	program := "/bin/" + programName
	if len(c.Command) > 0 && strings.HasPrefix(path.Base(c.Command[0]), namePrefix) {
		program = c.Command[0]
	}
	command := []string{program, flagThatStopsOriginal}
	args := slices.Concat(c.Command, c.Args)
	for i, arg := range args {
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !strings.HasPrefix(arg, "-") || !slices.Contains(pathFlags, name) {
			continue
		}
		if !hasValue && i+1 < len(args) {
			value = args[i+1]
		}
		command = append(command, "--"+name+"="+value)
	}
	return command
}

// serving returns one pod of each installation on a node: the one that is most likely to serve kubelet.
func serving(plugins []plugin) []plugin {
	rank := func(p plugin) int {
		switch {
		case p.isReady:
			return 0
		case p.notRunning == "":
			return 1
		}
		return 2
	}
	sorted := slices.SortedFunc(slices.Values(plugins), func(a, b plugin) int {
		return cmp.Or(strings.Compare(a.installation, b.installation), cmp.Compare(rank(a), rank(b)), b.created.Compare(a.created))
	})
	return slices.CompactFunc(sorted, func(a, b plugin) bool { return a.installation == b.installation })
}

var originalGap = fleet.Gap{Cause: "it runs Mellanox's plugin, which gives no report"}

// ask runs a command of the plugin. It returns what the command has printed, also if there is a gap.
func (c *cluster) ask(ctx context.Context, p plugin, args ...string) ([]byte, fleet.Gap) {
	if p.notRunning != "" {
		return nil, fleet.Gap{Cause: "the plugin's pod is not running", Detail: p.notRunning}
	}
	output, err := c.exec(ctx, p.container, slices.Concat(p.command, args)...)
	switch {
	case err == nil:
		return output.stdout, fleet.Gap{}
	case lacksRight(err):
		return nil, fleet.Gap{Cause: err.Error()}
	case errors.Is(err, errTimeout):
		return output.stdout, fleet.Gap{Cause: fmt.Sprint("the plugin's pod does not answer within ", c.timeout)}
	case bytes.HasPrefix(output.stderr, []byte("flag provided but not defined")):
		return nil, originalGap
	}
	return output.stdout, fleet.Gap{Cause: "the plugin's pod cannot be asked", Detail: cmp.Or(firstLine(output.stderr), err.Error())}
}

func firstLine(text []byte) string {
	const longest = 300
	line, _, _ := bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
	return fmt.Sprintf("%.*s", longest, line)
}

// An answer is a report, with the JSON that it was read from.
type answer struct {
	report.Explanation
	json []byte
}

// askNode returns the report of each installation among the pods of one node.
func (c *cluster) askNode(ctx context.Context, plugins []plugin) (answers []answer, gap fleet.Gap) {
	hasOriginal := false
	for _, p := range serving(plugins) {
		data, execGap := c.ask(ctx, p, "explain", "--output", "json")
		// A whole report counts even if its command has not ended: a read of a stuck adapter keeps 3488db8 from exiting.
		r, parseGap := parseReport(data)
		switch {
		case execGap == originalGap:
			hasOriginal = true
		case parseGap.Exists():
			gap = cmp.Or(gap, execGap, parseGap)
		default:
			answers = append(answers, answer{Explanation: r, json: data})
			if r.Version > 0 && !r.Running {
				gap = cmp.Or(gap, fleet.Gap{Cause: "the running plugin does not answer, so the report comes from the node's files"})
			}
		}
	}
	if hasOriginal && len(answers) == 0 { // beside our plugin, the original is only on its way out
		gap = cmp.Or(gap, originalGap)
	}
	return answers, gap
}

func reportsOf(answers []answer) []report.Explanation {
	var reports []report.Explanation
	for _, a := range answers {
		reports = append(reports, a.Explanation)
	}
	return reports
}

// parseReport reads what "explain --output json" prints.
func parseReport(data []byte) (report.Explanation, fleet.Gap) {
	const unreadable = "its report cannot be read"
	var r report.Explanation
	err := json.Unmarshal(config.Text(data), &r)
	switch {
	case r.Version > report.Version:
		return report.Explanation{}, fleet.Gap{Cause: "its plugin is newer than this program: update kubectl-rdma"}
	case err != nil:
		return report.Explanation{}, fleet.Gap{Cause: unreadable, Detail: err.Error()}
	case r.Devices == nil || r.Pools == nil:
		return report.Explanation{}, fleet.Gap{Cause: unreadable, Detail: `it is not what "explain --output json" prints`}
	}
	return r, fleet.Gap{}
}
