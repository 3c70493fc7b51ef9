package kubectl

// This file looks at RDMA from inside a pod's containers. That needs only rights in the pod's own namespace.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// An insideResult is the part that is needed here of what the plugin's "check --output json" prints.
type insideResult struct {
	Findings []finding `json:"findings"`
	Devices  []struct {
		Name  string `json:"name"`
		Ports []struct {
			Number int    `json:"number"`
			State  string `json:"state"`
		} `json:"ports"`
	} `json:"devices"`
}

// containersWith returns the names of the containers that request an extended resource which passes a test.
func containersWith(pod *corev1.Pod, test func(resource string) bool) []string {
	var names []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for name, quantity := range c.Resources.Limits {
			if isExtended(name) && !quantity.IsZero() && test(string(name)) {
				names = append(names, c.Name)
				break
			}
		}
	}
	return names
}

// usersOfRDMA returns the containers that request a pool, or that have a claim. If the node's pools
// are unknown and no resource has the default prefix, any extended resource can be a pool.
func usersOfRDMA(pod *corev1.Pod, pools []string) []string {
	names := containersWith(pod, func(resource string) bool {
		return slices.Contains(pools, resource) || strings.HasPrefix(resource, config.DefaultPrefix+"/")
	})
	if len(names) == 0 && len(pools) == 0 {
		names = containersWith(pod, func(string) bool { return true })
	}
	if len(names) > 0 {
		return names
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if len(c.Resources.Claims) > 0 {
			names = append(names, c.Name)
		}
	}
	return names
}

// An insideView is what one container shows from inside.
type insideView struct {
	findings []finding
	// inactivePorts names the granted ports that are not ACTIVE.
	inactivePorts []string
}

// examineInside looks into each of these containers that runs. gaps tell where that was not possible.
// nodeHasTold tells that the node has said which of the pod's ports are dead, and which are spare.
func (c *cluster) examineInside(
	ctx context.Context, pod *corev1.Pod, containers []string, nodeHasTold bool,
) (findings []finding, gaps []string) {
	const shown = 8
	for _, name := range containers {
		if statusOf(pod, name).State.Running == nil {
			continue
		}
		view, err := c.lookInside(ctx, container{namespace: pod.Namespace, pod: pod.Name, name: name})
		if err != nil {
			gaps = append(gaps, fmt.Sprintf("the container %s was not examined from inside: %v", name, err))
		}
		for _, f := range view.findings {
			findings = append(findings, f.Level.withText("in %s: %s", name, f.Text))
		}
		if len(view.inactivePorts) > 0 && !nodeHasTold {
			findings = append(findings, levelFailure.withText("in %s: no link on %s. That is a dead link, unless the port is meant to have no cable",
				name, wording.Join(view.inactivePorts, ", ", shown)))
		}
	}
	return findings, gaps
}

// lookInside runs the plugin's own check, if the container has that program. Otherwise it reads the ports with a shell.
func (c *cluster) lookInside(ctx context.Context, in container) (insideView, error) {
	for _, program := range []string{grant.ProgramPath, programName} {
		output, err := c.exec(ctx, in, program, flagThatStopsOriginal, "check", "--output", "json")
		var result insideResult
		if json.Unmarshal(output.stdout, &result) == nil && len(result.Findings) > 0 { // a check that fails also exits with 1
			return result.view(), nil
		}
		if lacksRight(err) || errors.Is(err, errTimeout) {
			return insideView{}, err
		}
	}

	output, err := c.exec(ctx, in, "sh", "-c", listPorts)
	if errors.Is(err, errTimeout) {
		return insideView{}, err
	}
	if err != nil {
		return insideView{}, fmt.Errorf("neither %s nor a shell could be run in it: %w", programName, err)
	}
	return viewOfPorts(string(output.stdout))
}

func (r insideResult) view() insideView {
	view := insideView{findings: r.Findings}
	for _, d := range r.Devices {
		for _, port := range d.Ports {
			if port.State != string(rdma.Active) {
				view.inactivePorts = append(view.inactivePorts, portName(d.Name, port.Number))
			}
		}
	}
	return view
}

func portName(device string, number int) string { return fmt.Sprintf("%s port %d", device, number) }

// listPorts prints "file NAME" for each device file, and a line such as "port mlx5_0 1 4: ACTIVE" for each of its ports.
// It uses only what a shell has built in.
const listPorts = `for file in /dev/infiniband/uverbs*; do
  [ -e "$file" ] || continue
  echo "file ${file##*/}"
  read -r device < "/sys/class/infiniband_verbs/${file##*/}/ibdev" || continue
  for port in "/sys/class/infiniband/$device"/ports/*; do
    read -r state < "$port/state" && echo "port $device ${port##*/} $state"
  done
done
exit 0`

// viewOfPorts reads the output of [listPorts].
func viewOfPorts(output string) (insideView, error) {
	if strings.TrimSpace(output) == "" {
		noFile := levelFailure.withText("there is no RDMA device file in /dev/infiniband: check that the container requests an RDMA pool")
		return insideView{findings: []finding{noFile}}, nil
	}
	var view insideView
	for line := range strings.Lines(output) {
		var device, stateNumber string
		var port rdma.Port
		if _, err := fmt.Sscanf(line, "port %s %d %s %s", &device, &port.Number, &stateNumber, &port.State); err != nil {
			continue
		}
		portLevel := levelOK
		if port.State != rdma.Active {
			portLevel = levelWarning
			view.inactivePorts = append(view.inactivePorts, portName(device, port.Number))
		}
		view.findings = append(view.findings, portLevel.withText("%s %s", device, port))
	}
	if len(view.findings) == 0 {
		return insideView{}, errors.New("its /sys does not show its adapters")
	}
	if !hasLevel(view.findings, levelOK) {
		view.findings = append(view.findings, levelFailure.withText("no port is ACTIVE"))
	}
	view.findings = append(view.findings, levelNote.withText("only the ports were read, since the container lacks %s: "+
		"a pool with memlock or networks mounts that program", programName))
	return view, nil
}
