package kubectl

// This file reads what kubelet and the plugin have written into a pod's status and its Events.

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// rpcPrefix is what kubelet and gRPC put before the words of the plugin.
var rpcPrefix = regexp.MustCompile(`(device plugin PreStartContainer rpc failed with err: )?rpc error: code = \w+ desc = `)

// advice explains some messages of kubelet, which name no cause and no fix.
var advice = []struct{ part, meaning string }{
	{part: "endpoint not found", meaning: pluginIsAway},
	{part: "endpoint has been stopped", meaning: pluginIsAway},
	{part: "no healthy devices present", meaning: admittedAtBadTime},
	{part: "cannot allocate unregistered device", meaning: admittedAtBadTime},
	{part: "requested number of devices unavailable", meaning: "the node had too few free, healthy slots when kubelet admitted the pod"},
	{part: "no devices found allocated in local cache", meaning: "kubelet has lost its checkpoint: create the pod again"},
}

const (
	pluginIsAway = "the plugin is not connected to kubelet. The container starts after the plugin has connected. " +
		"If the pool has left the config, delete the pod"
	admittedAtBadTime = "kubelet admitted the pod while the pool had no healthy slot, or while the plugin was not connected: create the pod again"
)

// withAdvice returns a message of kubelet in its plainest form.
func withAdvice(message string) string {
	message = strings.TrimSpace(rpcPrefix.ReplaceAllString(message, ""))
	for _, a := range advice {
		if strings.Contains(message, a.part) {
			return a.meaning + " (" + message + ")"
		}
	}
	return message
}

// describeState joins the reason and the message of a state. Either can be empty.
func describeState(reason, message string) string {
	if reason == "" || message == "" {
		return reason + withAdvice(message)
	}
	return reason + ": " + withAdvice(message)
}

func examineEnded(pod *corev1.Pod) []finding {
	if pod.Status.Phase == corev1.PodSucceeded {
		return []finding{levelNote.withText("the pod has ended with success, and holds no adapter")}
	}
	if pod.Status.Reason != "" {
		return []finding{levelFailure.withText("the pod has failed with %s", describeState(pod.Status.Reason, pod.Status.Message))}
	}
	return append(examineContainers(pod), levelFailure.withText("the pod has failed, and holds no adapter"))
}

// examineContainers tells which containers do not run, and why.
func examineContainers(pod *corev1.Pod) []finding {
	var findings []finding
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := status.State.Waiting, status.State.Terminated
		switch {
		case waiting != nil && waiting.Reason == "CrashLoopBackOff" && status.LastTerminationState.Terminated != nil:
			findings = append(findings, describeEnd(status.Name, status.LastTerminationState.Terminated))
		case waiting != nil && (waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing"):
			findings = append(findings, levelUnknown.withText("the container %s has not started yet (%s)", status.Name, waiting.Reason))
		case waiting != nil:
			findings = append(findings, levelFailure.withText("the container %s cannot start: %s", status.Name, describeState(waiting.Reason, waiting.Message)))
		case ended != nil && ended.ExitCode != 0:
			findings = append(findings, describeEnd(status.Name, ended))
		}
	}
	return findings
}

func describeEnd(container string, ended *corev1.ContainerStateTerminated) finding {
	return levelFailure.withText("the container %s has ended with the exit code %d: %s",
		container, ended.ExitCode, describeState(cmp.Or(ended.Reason, "no reason"), ended.Message))
}

// eventsOf returns a pod's Events, with the newest first. If they cannot be read, it returns a note that says so.
func (c *cluster) eventsOf(ctx context.Context, pod *corev1.Pod) (events []corev1.Event, notes []finding) {
	ofPod := fields.OneTermEqualSelector("involvedObject.uid", string(pod.UID)).String()
	list, err := c.core.Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: ofPod})
	if err != nil {
		err = needing(right{verb: "list", resource: "events", namespace: pod.Namespace}, err)
		return nil, []finding{levelNote.withText("the pod's Events were not read: %v", err)}
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return timeOf(b).Compare(timeOf(a)) })
	return list.Items, nil
}

func isWarning(e corev1.Event) bool { return e.Type == corev1.EventTypeWarning }

// examineEvents shows the Events that still matter. If the node has told the pod's faults, it leaves out those that last.
func (c *cluster) examineEvents(ctx context.Context, pod *corev1.Pod, nodeHasTold bool) []finding {
	newestFirst, findings := c.eventsOf(ctx, pod)

	isFromPlugin := func(e corev1.Event) bool { return e.Source.Component == report.EventSource }
	if i := slices.IndexFunc(newestFirst, isFromPlugin); i >= 0 && isWarning(newestFirst[i]) {
		event := newestFirst[i]
		if !strings.HasSuffix(event.Message, report.FaultLasts) {
			findings = append(findings, describeEvent(levelNote, event))
		} else if !nodeHasTold {
			findings = append(findings, describeEvent(levelFailure, event))
		}
	}

	// While kubelet prepares a claim or the pod's sandbox, only an Event tells why that fails.
	isKubeletWarning := func(e corev1.Event) bool { return e.Source.Component == "kubelet" && isWarning(e) }
	if i := slices.IndexFunc(newestFirst, isKubeletWarning); i >= 0 && hasStartedNothing(pod) {
		findings = append(findings, describeEvent(levelFailure, newestFirst[i]))
	}
	return findings
}

// hasStartedNothing reports whether all containers still wait, with no message that tells why.
func hasStartedNothing(pod *corev1.Pod) bool {
	hasStartedOrSaysWhy := func(s corev1.ContainerStatus) bool { return s.State.Waiting == nil || s.State.Waiting.Message != "" }
	return !slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), hasStartedOrSaysWhy)
}

func describeEvent(l level, e corev1.Event) finding {
	return l.withText("%s (an Event, %s ago)", describeState(e.Reason, e.Message), duration.HumanDuration(time.Since(timeOf(e))))
}

// timeOf returns when an Event was last seen.
func timeOf(e corev1.Event) time.Time {
	if !e.LastTimestamp.IsZero() {
		return e.LastTimestamp.Time
	}
	return e.CreationTimestamp.Time
}
