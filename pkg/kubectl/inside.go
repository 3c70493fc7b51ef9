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

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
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
		return slices.Contains(pools, resource) || strings.HasPrefix(resource, "rdma/")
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

// examineInside looks into each of these containers that runs. gaps tell where that was not possible.
// portsAreJudged tells that the node's report says which ports should work.
func (c *cluster) examineInside(ctx context.Context, pod *corev1.Pod, containers []string, portsAreJudged bool) (findings []finding, gaps []string) {
	for _, name := range containers {
		if statusOf(pod, name).State.Running == nil {
			continue
		}
		found, err := c.lookInside(ctx, container{namespace: pod.Namespace, pod: pod.Name, name: name}, portsAreJudged)
		if err != nil {
			gaps = append(gaps, fmt.Sprintf("the container %s was not examined from inside: %v", name, err))
		}
		for _, f := range found {
			findings = append(findings, f.Level.withText("in %s: %s", name, f.Text))
		}
	}
	return findings, gaps
}

// lookInside runs the plugin's own check, if the container has that program. Otherwise it reads the ports with a shell.
func (c *cluster) lookInside(ctx context.Context, in container, portsAreJudged bool) ([]finding, error) {
	for _, program := range []string{grant.ProgramPath, programName} {
		output, err := c.exec(ctx, in, program, unknownToOriginal, "check", "--output", "json")
		var result insideResult
		if json.Unmarshal(output.stdout, &result) == nil && len(result.Findings) > 0 { // a check that fails also exits with 1
			return result.judged(portsAreJudged), nil
		}
		if lacksRight(err) || errors.Is(err, errTimeout) {
			return nil, err
		}
	}

	output, err := c.exec(ctx, in, "sh", "-c", listPorts)
	if errors.Is(err, errTimeout) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("it has neither %s nor a shell that works: %w", programName, err)
	}
	return examinePorts(string(output.stdout), portsAreJudged)
}

// portLevel is the level of a granted port that is not ACTIVE. Only the node knows whether a port is spare.
func portLevel(portsAreJudged bool) level {
	if portsAreJudged {
		return levelWarning
	}
	return levelFailure
}

// judged returns the findings, with the level of [portLevel] for each port that is not ACTIVE.
func (r insideResult) judged(portsAreJudged bool) []finding {
	findings := slices.Clone(r.Findings)
	for _, d := range r.Devices {
		for _, port := range d.Ports {
			start := fmt.Sprintf("%s port %d ", d.Name, port.Number)
			for i, f := range findings {
				if port.State != string(rdma.Active) && strings.HasPrefix(f.Text, start) {
					findings[i].Level = portLevel(portsAreJudged)
				}
			}
		}
	}
	return findings
}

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

// examinePorts reads the output of [listPorts].
func examinePorts(output string, portsAreJudged bool) ([]finding, error) {
	if strings.TrimSpace(output) == "" {
		return []finding{levelFailure.withText("there is no RDMA device file in /dev/infiniband")}, nil
	}
	var findings []finding
	for line := range strings.Lines(output) {
		var device, stateNumber string
		var port rdma.Port
		if _, err := fmt.Sscanf(line, "port %s %d %s %s", &device, &port.Number, &stateNumber, &port.State); err != nil {
			continue
		}
		portsLevel := levelOK
		if port.State != rdma.Active {
			portsLevel = portLevel(portsAreJudged)
		}
		findings = append(findings, portsLevel.withText("%s %s", device, port))
	}
	if len(findings) == 0 {
		return nil, errors.New("its /sys does not show its adapters")
	}
	if !hasLevel(findings, levelOK) {
		findings = append(findings, levelFailure.withText("no port is ACTIVE"))
	}
	return append(findings, levelNote.withText("only the ports were read, since the container lacks %s: "+
		"a pool with memlock or networks mounts that program", programName)), nil
}
