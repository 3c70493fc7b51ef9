package kubectl

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
)

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

// A checkCase changes a cluster of two nodes, in which ml/train holds both adapters of n1, and has no shell.
type checkCase struct {
	change func(f *fixture, pod *corev1.Pod)
	// isTenant leaves only the rights in the pod's namespace.
	isTenant  bool
	code      int
	want, not []string
}

func runChecks(t *testing.T, cases map[string]checkCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 2)
			pod := f.addJob("train")
			f.reports["plugin-n1"].Holders = []report.Holder{
				{Resource: "rdma/ib", PodUID: "uid-train", Container: "main", Devices: []string{"mlx5_0", "mlx5_1"}},
				{Resource: "rdma/ib", PodUID: "uid-other", Devices: []string{"mlx5_9"}},
			}
			if c.change != nil {
				c.change(f, pod)
			}
			if c.isTenant {
				f.allowOnly("ml")
			}
			f.run("check", "-n", "ml", "pod/train").expect(c.code, c.want...).expectNo(c.not...)
		})
	}
}

// withProgram gives ml/train one program, which prints this.
func (f *fixture) withProgram(program, stdout string, exitCode int) {
	f.outputs["train"] = func(command []string) kubeapi.Output {
		if command[0] != program {
			return kubeapi.Output{Stdout: "exec failed", ExitCode: 127}
		}
		return kubeapi.Output{Stdout: stdout, ExitCode: exitCode}
	}
}

func (f *fixture) addEvent(component, eventType, reason, message string, age time.Duration) {
	f.Events = append(f.Events, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: "ml"},
		InvolvedObject: corev1.ObjectReference{UID: "uid-train"},
		Source:         corev1.EventSource{Component: component},
		Type:           eventType, Reason: reason, Message: message, LastTimestamp: metav1.NewTime(time.Now().Add(-age)),
	})
}

func TestCheckReadsTheNodesReport(t *testing.T) {
	const warning = "mlx5_0 port 1 is DOWN: check the cable"
	node := func(f *fixture) *report.Explanation { return f.reports["plugin-n1"] }
	runChecks(t, map[string]checkCase{
		"a sound pod": {
			want: []string{"note the container main was not examined from inside", "ok the pod has mlx5_0, mlx5_1 from rdma/ib\nNo problem was found.\n"},
			not:  []string{"mlx5_9"},
		},
		"a dead link": {
			change: func(f *fixture, _ *corev1.Pod) {
				node(f).Problems = []report.Problem{deadLink, {Reason: "AdapterLost", Device: "mlx5_9", Fact: "of another pod"}}
				node(f).Holders[0].Problems = []report.Problem{deadLink}
				node(f).Holders = append(node(f).Holders, node(f).Holders[0])
				node(f).Devices[0].Ports[0].State = "DOWN"
			},
			code: 1,
			want: []string{"FAIL the node reports LinkDown: " + warning + "\nnote the pod has", "The pod has a problem."},
			not:  []string{"warn", "mlx5_9", "another pod"},
		},
		"a problem that the pod does not hear of": {
			change: func(f *fixture, _ *corev1.Pod) { node(f).Problems = []report.Problem{deadLink} },
			code:   1, want: []string{"FAIL the node reports LinkDown"},
		},
		"a problem of the whole node": {
			change: func(f *fixture, _ *corev1.Pod) {
				node(f).Problems = []report.Problem{
					{Reason: "ScanFailed", Condition: report.Healthy, Fact: "no scan"}, {Reason: "ConfigRefused", Condition: report.ConfigOK},
				}
			},
			want: []string{"warn the whole node has the problem ScanFailed: no scan"}, not: []string{"ConfigRefused"},
		},
		"a spare port": {
			change: func(f *fixture, _ *corev1.Pod) {
				node(f).Devices[0].Ports[0] = report.Port{Number: 1, State: "DOWN", MTU: 9000}
				node(f).Devices[1].Ports[0].MTU = 1500
			},
			want: []string{"warn mlx5_0 port 1 is DOWN. The node does not count that as a fault", "apart from the warnings"}, not: []string{"MTU"},
		},
		"what slows a job down": {
			change: func(f *fixture, _ *corev1.Pod) {
				node(f).Devices[0].Ports[0] = report.Port{Number: 1, State: "ACTIVE", RateGbps: 200, MTU: 4092, PKey: "0x7fff"}
				node(f).Devices[1].Ports[0] = report.Port{Number: 1, State: "ACTIVE", RateGbps: 400, MTU: 2044, PKey: "0xffff"}
			},
			want: []string{"warn mlx5_0 port 1 runs at 200 Gb/s, and another of the pod's ports at 400\n" +
				"warn the first P_Key of mlx5_0 port 1, 0x7fff, has limited membership, so transfers between such ports fail\n" +
				"warn mlx5_1 port 1 has MTU 2044, and another of the pod's ports has 4092\nnote"},
		},
		"cards of two types, and unknown values": {
			change: func(f *fixture, _ *corev1.Pod) {
				node(f).Devices[0].BoardID, node(f).Devices[0].Ports[0].RateGbps = "storage", 200
				node(f).Devices[1].Ports = append(node(f).Devices[1].Ports, report.Port{Number: 2, State: "ACTIVE", RateGbps: 400, MTU: 9000})
			},
			not: []string{"warn"},
		},
		"a stuck adapter, which a look inside would hang on": {
			change: func(f *fixture, _ *corev1.Pod) {
				node(f).Devices[0].Ports[0].State = "NOT_ANSWERING"
				f.withProgram("sh", "port mlx5_0 1 4: ACTIVE", 0)
			},
			want: []string{"NOT_ANSWERING"}, not: []string{"in main"},
		},
		"a holder with no known adapter": {
			change: func(f *fixture, _ *corev1.Pod) { node(f).Holders[0].Devices = nil },
			code:   2, want: []string{"unknown the node's report does not tell which adapters the pod has"},
		},
		"a node of 3488db8": {
			change: func(f *fixture, _ *corev1.Pod) {
				node(f).Version, node(f).Holders, node(f).Devices[0].Ports[0].State = 0, nil, "DOWN"
			},
			code: 1, want: []string{"FAIL mlx5_0 port 1 is DOWN"},
		},
		"a node of 3488db8 with a perDevice pool": {
			change: func(f *fixture, _ *corev1.Pod) {
				node(f).Version, node(f).Holders, node(f).Pools[0].AllocationMode = 0, nil, "perDevice"
			},
			code: 2, want: []string{"unknown the node's report does not tell which adapters the pod has", "It is not known"},
		},
		"a holder by its name": {
			change: func(f *fixture, _ *corev1.Pod) {
				node(f).Holders[0] = report.Holder{Resource: "rdma/ib", Namespace: "ml", Pod: "train", Devices: []string{"mlx5_1"}}
			},
			want: []string{"ok the pod has mlx5_1 from"},
		},
		"a claim": {
			change: func(f *fixture, pod *corev1.Pod) {
				f.withHolders()
				f.Claims[0].Status.ReservedFor[0].Name = "train"
				node(f).Holders = node(f).Holders[3:]
				pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Claims: []corev1.ResourceClaim{{Name: "nic"}}}
			},
			code: 1, want: []string{"FAIL the node reports LinkDown"},
		},
		"a node without the plugin": {
			change: func(f *fixture, _ *corev1.Pod) { f.Pods = f.Pods[1:] },
			code:   2, want: []string{"unknown the node's plugin was not asked: the node has no pod of the plugin"},
		},
		"a report that is not the running plugin's": {
			change: func(f *fixture, _ *corev1.Pod) { node(f).Running = false },
			code:   2, want: []string{"unknown the running plugin has given no report"},
		},
		"a pod that requests only a GPU": {
			change: func(_ *fixture, pod *corev1.Pod) {
				pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"example.com/gpu": resource.MustParse("1"), "rdma/ib": resource.MustParse("0")}
			},
			code: 1, want: []string{"FAIL the pod requests no RDMA pool"},
		},
	})
}

func TestCheckLooksInsideAContainer(t *testing.T) {
	const withDeadPort = `{"findings": [{"level": "ok", "text": "mlx5_0 port 1 is ACTIVE"}, {"level": "warn", "text": "mlx5_1 port 1 is DOWN"},
		{"level": "warn", "text": "mlx5_0 port 1 has a low MTU"}],
		"devices": [{"name": "mlx5_0", "ports": [{"number": 1, "state": "ACTIVE"}]}, {"name": "mlx5_1", "ports": [{"number": 1, "state": "DOWN"}]}]}`
	program := func(name, stdout string, exitCode int) func(*fixture, *corev1.Pod) {
		return func(f *fixture, _ *corev1.Pod) { f.withProgram(name, stdout, exitCode) }
	}
	const active, down = "file uverbs0\nport mlx5_0 1 4: ACTIVE\n", "file uverbs1\nport mlx5_1 1 1: DOWN\n"
	runChecks(t, map[string]checkCase{
		"the hook's program, for a tenant": {
			isTenant: true, change: program(grant.ProgramPath, withDeadPort, 0), code: 1,
			want: []string{
				"FAIL in main: no link on mlx5_1 port 1. That is a dead link", "warn in main: mlx5_0 port 1 has a low MTU\n",
				"note the node's plugin was not asked: you lack the right to list pods in the whole cluster",
			},
		},
		"the node knows that the port is spare": {change: program(grant.ProgramPath, withDeadPort, 0), want: []string{"warn in main: mlx5_1 port 1 is DOWN"}},
		"the image's program, whose check fails": {
			change: program(programName, `{"findings": [{"level": "FAIL", "text": "no locked memory"}]}`, 1),
			code:   1, want: []string{"FAIL in main: no locked memory"},
		},
		"a shell, for a tenant": {isTenant: true, change: program("sh", active, 0), want: []string{"ok in main: mlx5_0 port 1 is ACTIVE", "only the ports were read"}},
		"a shell and a dead link, for a tenant": {
			isTenant: true, change: program("sh", active+down, 0),
			code: 1, want: []string{"FAIL in main: no link on mlx5_1 port 1.", "warn in main: mlx5_1 port 1 is DOWN: check the cable"}, not: []string{"no port is ACTIVE"},
		},
		"a shell and no working port": {change: program("sh", down, 0), code: 1, want: []string{"FAIL in main: no port is ACTIVE"}},
		"a shell and no file":         {change: program("sh", "", 0), code: 1, want: []string{"FAIL in main: there is no RDMA device file"}},
		"a shell and no sysfs":        {isTenant: true, change: program("sh", "file uverbs0\n", 0), code: 2, want: []string{"its /sys does not show its adapters"}},
		"nothing, for a tenant":       {isTenant: true, code: 2, want: []string{"unknown the container main was not examined from inside: neither"}},
		"another prefix, for a tenant": {
			isTenant: true,
			change: func(f *fixture, pod *corev1.Pod) {
				f.withProgram("sh", active, 0)
				pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"example.com/nic": resource.MustParse("1")}
			},
			want: []string{"ok in main"},
		},
		"no right to exec": {
			change: func(f *fixture, _ *corev1.Pod) { f.forbid("pods/exec", "events") },
			code:   2, want: []string{"inside: you lack the right to create pods/exec in the namespace ml", "you lack the right to list events"},
		},
	})
}

func TestAWarningFailsOnlyWithStrict(t *testing.T) {
	f := newFixture(t, 1)
	f.addJob("train")
	f.withProgram(programName, `{"findings": [{"level": "warn", "text": "a low MTU"}]}`, 0)
	f.run("check", "-n", "ml", "train", "-o", "json").expect(0, `"pod": "ml/train"`, `"node": "n1"`, `"level": "warn"`)
	f.run("check", "-n", "ml", "train", "--strict").expect(1)
}

func TestCheckTellsWhyAContainerDoesNotRun(t *testing.T) {
	state := func(s corev1.ContainerState) func(*fixture, *corev1.Pod) {
		return func(_ *fixture, pod *corev1.Pod) { pod.Status.ContainerStatuses[0].State = s }
	}
	hookFailure := &corev1.ContainerStateTerminated{ExitCode: 128, Reason: "StartError", Message: "RDMA hook: the GID table is full"}
	runChecks(t, map[string]checkCase{
		"the guard": {
			isTenant: true,
			change: func(f *fixture, pod *corev1.Pod) {
				pod.Status.ContainerStatuses[0].State = waiting("CreateContainerConfigError",
					"device plugin PreStartContainer rpc failed with err: rpc error: code = FailedPrecondition desc = rdma/ib: uverbs0 is gone: delete the pod")
				f.addEvent("kubelet", "Warning", "Failed", "the same again", time.Minute)
			},
			code: 1, want: []string{"FAIL the container main cannot start: CreateContainerConfigError: rdma/ib: uverbs0 is gone: delete the pod\n"},
			not: []string{"the same again", "from inside", "unknown"},
		},
		"the plugin is away": {
			change: state(waiting("CreateContainerConfigError", "endpoint not found in cache")),
			code:   1, want: []string{"the plugin is not connected to kubelet", "(endpoint not found in cache)"},
		},
		"the hook": {
			change: state(corev1.ContainerState{Terminated: hookFailure}),
			code:   1, want: []string{"FAIL the container main has ended with the exit code 128: StartError: RDMA hook: the GID table is full"},
		},
		"the hook, again and again": {
			change: func(_ *fixture, pod *corev1.Pod) {
				pod.Status.ContainerStatuses[0].State = waiting("CrashLoopBackOff", "back-off 10s")
				pod.Status.ContainerStatuses[0].LastTerminationState.Terminated = hookFailure
			},
			code: 1, want: []string{"RDMA hook: the GID table is full"},
		},
		"it is only starting": {change: state(waiting("ContainerCreating", "")), code: 2, want: []string{"unknown the container main has not started yet"}},
		"a claim is not prepared": {
			change: func(f *fixture, pod *corev1.Pod) {
				pod.Status.ContainerStatuses[0].State = waiting("ContainerCreating", "")
				f.addEvent("kubelet", "Warning", "FailedMount", "older", time.Hour)
				f.addEvent("kubelet", "Warning", "FailedPrepareDynamicResources", "no adapter", 5*time.Minute)
				f.addEvent("default-scheduler", "Warning", "FailedScheduling", "of the scheduler", 0)
			},
			code: 1, want: []string{"FAIL FailedPrepareDynamicResources: no adapter (an Event, 5m"}, not: []string{"older", "scheduler"},
		},
		"an init container that has ended well": {change: func(_ *fixture, pod *corev1.Pod) {
			pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "init", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}}
		}},
		"not admitted": {
			change: func(_ *fixture, pod *corev1.Pod) {
				pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "UnexpectedAdmissionError", Message: "no healthy devices present"}
			},
			code: 1, want: []string{"the pod has failed with UnexpectedAdmissionError: kubelet admitted the pod while", "create the pod again"},
		},
		"failed": {
			change: func(_ *fixture, pod *corev1.Pod) {
				pod.Status.Phase, pod.Status.ContainerStatuses[0].State = corev1.PodFailed, corev1.ContainerState{Terminated: hookFailure}
			},
			code: 1, want: []string{"the GID table is full", "the pod has failed"},
		},
		"succeeded": {change: func(_ *fixture, pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }, want: []string{"has ended with success"}},
	})
}

func TestCheckShowsThePluginsNewestEvent(t *testing.T) {
	events := func(newestType, newestMessage string) func(*fixture, *corev1.Pod) {
		return func(f *fixture, _ *corev1.Pod) {
			f.withProgram("sh", "port mlx5_0 1 4: ACTIVE", 0)
			f.addEvent(report.EventSource, "Warning", "AdapterLost", "older. "+report.FaultLasts, time.Hour)
			f.addEvent(report.EventSource, newestType, "PCIeLinkSlow", newestMessage, time.Minute)
			f.addEvent("kubelet", "Warning", "Unhealthy", "a probe", 0)
		}
	}
	stale := []string{"older", "a probe"}
	runChecks(t, map[string]checkCase{
		"a fault that lasts":    {isTenant: true, change: events("Warning", "x8. "+report.FaultLasts), code: 1, want: []string{"FAIL PCIeLinkSlow: x8"}, not: stale},
		"a fault that ended":    {isTenant: true, change: events("Warning", "x8. "+report.FaultHasEnded), want: []string{"note PCIeLinkSlow: x8"}, not: stale},
		"resolved":              {isTenant: true, change: events("Normal", "resolved"), not: append(stale, "resolved")},
		"the node knows better": {change: events("Warning", "x8. "+report.FaultLasts), not: []string{"x8"}},
	})
}

func TestCheckTellsWhyAPodIsPending(t *testing.T) {
	pending := func(name corev1.ResourceName, count, message string, change func(*fixture)) func(*fixture, *corev1.Pod) {
		return func(f *fixture, pod *corev1.Pod) {
			request := corev1.ResourceList{name: resource.MustParse(count), "cpu": resource.MustParse("1")}
			pod.Spec.NodeName, pod.Spec.Containers[0].Resources = "", corev1.ResourceRequirements{Limits: request, Requests: request}
			pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Message: message}}}
			if change != nil {
				change(f)
			}
		}
	}
	onBoth := func(name string) string {
		return "0/2 nodes are available: 2 Insufficient " + name + ". preemption: 0/2 nodes are available: 2 Insufficient " + name + "."
	}
	const mixed = "0/2 nodes are available: 1 Insufficient cpu, 1 Insufficient rdma/ib."
	const withTaint = "0/2 nodes are available: 1 Insufficient rdma/ib, 1 node(s) had untolerated taint(s)."
	taint := func(f *fixture) {
		f.Nodes[0].Spec.Taints = []corev1.Taint{{Key: "a", Effect: corev1.TaintEffectNoSchedule}}
	}
	unhealthy := func(f *fixture) {
		kubeapi.SetSlots(f.Nodes[0], "rdma/ib", 0, 4)
		kubeapi.SetSlots(f.Nodes[1], "rdma/ib", 0, 0)
		f.reports["plugin-n1"].Pools[0].Problem = "mlx5_0 is DOWN"
	}
	runChecks(t, map[string]checkCase{
		"a typo": {
			change: pending("rdma/ibb", "1", onBoth("rdma/ibb"), nil),
			code:   1, want: []string{"FAIL no node offers rdma/ibb: did you mean rdma/ib?\nnote the pod is Pending, and the scheduler says: 0/2"},
		},
		"another name": {change: pending("example.com/nic", "1", onBoth("example.com/nic"), nil), code: 1, want: []string{"the nodes offer rdma/ib\n"}},
		"too many":     {change: pending("rdma/ib", "5", onBoth("rdma/ib"), nil), code: 1, want: []string{"requests 5 of rdma/ib, and no node has more than 4"}},
		"all in use":   {change: pending("rdma/ib", "4", onBoth("rdma/ib"), nil), code: 1, want: []string{"FAIL rdma/ib is in use"}, not: []string{"warn"}},
		"unhealthy": {
			change: pending("rdma/ib", "1", onBoth("rdma/ib"), unhealthy),
			code:   1, want: []string{"has enough healthy ones\nwarn n1 has no healthy rdma/ib: mlx5_0 is DOWN\nnote"},
		},
		"a pool with no adapter anywhere": {
			change: pending("rdma/ib", "1", onBoth("rdma/ib"), func(f *fixture) {
				f.Nodes = nil
				for _, name := range []string{"n1", "n2", "n3", "n4"} {
					kubeapi.SetSlots(f.AddNode(name), "rdma/ib", 0, 0)
				}
				f.reports["plugin-n1"].Pools[0].Problem = "no device is in the pool"
			}),
			code: 1, want: []string{"no node offers rdma/ib: the nodes offer no devices", "n1 has no healthy rdma/ib: no device is in the pool", "further nodes with no healthy rdma/ib: 1"},
		},
		"something else on the nodes that have the pool": {
			change: pending("rdma/ib", "1", mixed, nil),
			code:   1, want: []string{"FAIL the pod is Pending, and the scheduler says: " + mixed}, not: []string{"in use"},
		},
		"a tenant": {
			isTenant: true, change: pending("rdma/ib", "1", onBoth("rdma/ib"), nil),
			code: 1, want: []string{"FAIL no node that the pod may run on has 1 of rdma/ib free and healthy", "you lack the right to list nodes"},
		},
		"all in use, beside a control plane": {change: pending("rdma/ib", "1", withTaint, taint), code: 1, want: []string{"FAIL rdma/ib is in use"}},
		"a tenant, beside a control plane":   {isTenant: true, change: pending("rdma/ib", "1", withTaint, nil), code: 1, want: []string{"free and healthy"}},
		"a taint on the node that has the pool": {
			change: pending("rdma/ib", "1", withTaint, func(f *fixture) { taint(f); kubeapi.SetSlots(f.Nodes[1], "rdma/ib", 0, 0) }),
			code:   1, want: []string{"FAIL taints, or the pod's nodeSelector or affinity, keep the pod off"},
		},
		"a nodeSelector": {
			change: pending("rdma/ib", "1", withTaint, func(f *fixture) { f.Pods[2].Spec.NodeSelector = map[string]string{"zone": "a"} }),
			code:   1, want: []string{"FAIL taints, or the pod's nodeSelector or affinity, keep the pod off"},
		},
		"the resource of another plugin": {
			change: pending("example.com/gpu", "1", onBoth("example.com/gpu"), func(f *fixture) { kubeapi.SetSlots(f.Nodes[0], "example.com/gpu", 0, 8) }),
			code:   1, want: []string{"has enough healthy ones"}, not: []string{"warn", "slot"},
		},
		"a claim that cannot be made": {
			change: pending("rdma/ib", "1", "", func(f *fixture) {
				f.Pods[2].Status.Conditions = nil
				f.addEvent("resource_claim", "Warning", "FailedResourceClaimCreation", "no such template", time.Minute)
			}),
			code: 1, want: []string{"FAIL FailedResourceClaimCreation: no such template"},
		},
		"a tenant, and something else": {isTenant: true, change: pending("rdma/ib", "1", mixed, nil), code: 1, not: []string{"free and healthy"}},
		"a claim": {
			change: pending("cpu", "1", "2 cannot allocate all claims", func(f *fixture) { f.Pods[2].Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "nic"}} }),
			code:   1, want: []string{"cannot allocate all claims", "the pod has claims"},
		},
		"not looked at yet": {
			change: pending("rdma/ib", "1", "", func(f *fixture) { f.Pods[2].Status.Conditions = nil }),
			code:   2, want: []string{"has not looked at it yet"},
		},
	})
}
