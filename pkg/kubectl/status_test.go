package kubectl

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
)

func TestStatusOfASoundFleetOfSeveralPages(t *testing.T) {
	f := newFixture(t, 260)
	f.AddNode("without-the-plugin")
	r := f.run("status").expect(0, "rdma/ib 260 260 520 of 520", "260 nodes: no problem, and no node differs from most of its kind.")
	expectEqual(t, r.stderr, "")
}

func TestADifferenceFailsOnlyWithStrict(t *testing.T) {
	f := newFixture(t, 3)
	f.reports["plugin-n2"].Devices[0].Firmware = "28.39"
	f.run("status").expect(0, "n2 differs mlx5_0 has firmware 28.39")
	f.run("status", "--strict").expect(1)
	f.run("status", "--strict", "-l", "kubernetes.io/hostname!=n2").expect(0, "2 nodes: no problem")
	f.run("status", "-o", "json").expect(0, `"reason": "Firmware"`)
}

func TestALabelNamesTheKindUnlessItNamesADistribution(t *testing.T) {
	f := newFixture(t, 3)
	f.Nodes[0].Labels[corev1.LabelInstanceTypeStable] = "p5"
	f.Nodes[1].Labels[corev1.LabelInstanceTypeStable] = "k3s"
	f.Nodes[1].Labels["rack"] = ""
	f.run("status").expect(0, "R1 2 2\np5 1 2\n")
	f.run("status", "--group-by", "rack").expect(0, "R1 2 2\nrack= 1 2\n")
}

// withHolders gives n1 a dead link, and holders whose names only the API server knows.
func (f *fixture) withHolders() {
	f.addJob("train")
	f.addJob("done").Status.Phase = corev1.PodSucceeded
	f.Claims = []*resourcev1.ResourceClaim{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: "nic", UID: "claim-uid"},
		Status:     resourcev1.ResourceClaimStatus{ReservedFor: []resourcev1.ResourceClaimConsumerReference{{Name: "claimer"}}},
	}}
	r, held := f.reports["plugin-n1"], []string{"mlx5_0"}
	r.Problems = []report.Problem{deadLink}
	r.Holders = []report.Holder{
		{Resource: "rdma/ib", PodUID: "uid-train", Devices: held},
		{Resource: "rdma/ib", PodUID: "uid-done", Devices: held},
		{Resource: "rdma/ib", PodUID: "uid-deleted", Devices: held},
		{Resource: "rdma/ib", Claim: grant.ClaimIDOf("claim-uid"), Devices: held},
	}
}

func TestStatusNamesThePodsThatAreHurt(t *testing.T) {
	f := newFixture(t, 2)
	f.withHolders()
	f.addJob("cut-off").Spec.NodeName = "n2"
	f.reports["plugin-n2"].Holders = []report.Holder{{PodUID: "uid-cut-off", Problems: []report.Problem{{Reason: "InterfaceLost", Fact: "it is gone"}}}}
	f.run("status").expect(1, "check the cable. Held by ml/claimer, ml/train\n", "n2 InterfaceLost it is gone. Held by ml/cut-off\n")

	f.Allows = func(resource, namespace string) bool { return resource == "nodes" || namespace == kubeapi.Namespace }
	f.run("status", "-n", kubeapi.Namespace).expect(1, "check the cable. May be held by 4 pods of unknown name\n", "n2 unknown a pod has a problem, or has already ended")
}

// withGaps leaves only n1 with a sound report, of 8 nodes.
func (f *fixture) withGaps() {
	f.answer("plugin-n2", kubeapi.Output{Stderr: "flag provided but not defined: -log-format\nUsage:", ExitCode: 2})
	f.answer("plugin-n3", kubeapi.Output{Stderr: "\nit breaks\nand more", ExitCode: 1})
	f.answer("plugin-n4", kubeapi.Output{Stdout: "{}"})
	f.reports["plugin-n5"].Version++
	f.reports["plugin-n6"].Running = false
	f.Nodes[6].Status.Conditions[0].Status = corev1.ConditionUnknown
	f.Pods[7].Status.ContainerStatuses[0] = corev1.ContainerStatus{Name: "plugin", State: waiting("CrashLoopBackOff", ""), RestartCount: 1}
}

func TestANodeThatCannotBeAskedIsUnknownWithTheCause(t *testing.T) {
	f := newFixture(t, 8)
	f.withGaps()
	f.run("status").expect(2,
		"n2 unknown it runs Mellanox's plugin, which gives no report\n",
		"n3 unknown the plugin's pod cannot be asked: it breaks\n",
		"n4 unknown its report cannot be read: it is not what",
		"n5 unknown its plugin is newer than this program",
		"n6 unknown the running plugin does not answer",
		"n7 unknown its kubelet has stopped reporting",
		"n8 unknown the plugin's pod is not running: CrashLoopBackOff\n",
		"8 nodes: 0 with a problem, 0 with a difference, 7 unknown.")
	if commands := slices.Concat(f.commandsOf("plugin-n7"), f.commandsOf("plugin-n8")); len(commands) > 0 {
		t.Error("it has run", commands)
	}
}

func TestANodeThatHangsEndsWithTheTimeout(t *testing.T) {
	f := newFixture(t, 1)
	f.answer("plugin-n1", kubeapi.Output{Hangs: true})
	f.run("status", "--timeout", "50ms", "--request-timeout", "1m").expect(2, "n1 unknown the plugin's pod does not answer within 50ms")
}

func TestAWholeReportCountsEvenIfItsCommandFails(t *testing.T) {
	f := newFixture(t, 1)
	f.answer("plugin-n1", kubeapi.Output{Stdout: jsonOf(soundReport()), ExitCode: 137})
	f.run("status").expect(0)
}

func TestAnEndlessOutputIsCut(t *testing.T) {
	var buffer limitedBuffer
	_, first := buffer.Write(make([]byte, fileMiB<<20))
	_, second := buffer.Write([]byte("x"))
	if first != nil || second == nil || !buffer.isCut() {
		t.Errorf("the writes gave %v and %v", first, second)
	}
}

func TestWithoutARightStatusShowsTheRestAndNamesThatRight(t *testing.T) {
	f := newFixture(t, 3)
	f.Nodes[0].Status.Conditions = append(f.Nodes[0].Status.Conditions, corev1.NodeCondition{
		Type: report.Healthy, Status: corev1.ConditionFalse, Reason: "AdapterLost", Message: "one is lost", LastHeartbeatTime: metav1.Now(),
	})
	kubeapi.SetSlots(f.Nodes[0], "rdma/ib", 0, 4)

	f.forbid("pods/exec")
	f.run("status").expect(1, "rdma/ib 3 2 unknown", "n1 AdapterLost one is lost", "n1 differs no healthy slot in rdma/ib",
		"3 nodes unknown you lack the right to create pods/exec in the namespace kube-system. Nodes: n1, n2, n3")

	f.forbid("pods")
	f.run("status").expect(1, "n1 AdapterLost", "no plugin was asked, since you lack the right to list pods in the namespace kube-system")

	f.allowOnly(kubeapi.Namespace)
	f.run("status", "--context", "system").expect(2, "3 nodes: 0 with a problem", "you lack the right to list nodes in the whole cluster")
	f.run("status", "--context", "system", "-l", "a=b").expect(2, "error: list the nodes: you lack the right")
	f.run("status").expect(2, "you lack the right to list pods in the whole cluster: give the plugin's namespace with -n")
}

func TestThePodsAreFoundByTheirUsualLabelsWithoutADaemonSet(t *testing.T) {
	f := newFixture(t, 3)
	for i, label := range usualLabels {
		key, value, _ := strings.Cut(label, "=")
		f.Pods[i].Labels = map[string]string{key: value}
	}
	f.forbid("daemonsets")
	f.run("status").expect(0, "3 nodes: no problem")
	f.run("status", "-n", "other").expect(2, "no pod of the plugin was found in the namespace other")
}

func TestDuringARolloutThePodThatServesIsAsked(t *testing.T) {
	f := newFixture(t, 3)
	f.DaemonSets[0].Status.DesiredNumberScheduled = 3
	next := func(node string, isReady bool) {
		pod := f.AddPlugin(node, "next-"+node)
		pod.CreationTimestamp, pod.Status.ContainerStatuses[0].Ready = metav1.NewTime(time.Now()), isReady
		f.reports[pod.Name] = soundReport()
		f.reports[pod.Name].PluginVersion = "next"
	}
	next("n1", true)
	next("n2", false)
	f.run("status", "--strict").expect(0, "A rollout of the plugin is under way")
	for pod, want := range map[string]int{"plugin-n1": 0, "next-n1": 1, "plugin-n2": 1, "next-n2": 0} {
		if got := len(f.commandsOf(pod)); got != want {
			t.Errorf("%s was asked %d times", pod, got)
		}
	}

	f.DaemonSets[0].Spec.UpdateStrategy.Type = "OnDelete"
	f.run("status", "--strict").expect(1, "n1 differs the plugin next")
	f.DaemonSets[0].Spec.UpdateStrategy.Type, f.DaemonSets[0].Status.UpdatedNumberScheduled = "RollingUpdate", 3
	f.run("status", "--strict").expect(1, "n1 differs the plugin next")
}

// addInstallation adds a pod of another DaemonSet to n1.
func (f *fixture) addInstallation(name string) {
	f.AddPlugin("n1", name).OwnerReferences[0].Name = name
}

func TestEachInstallationOnANodeIsAskedAndTheOriginalBesideOursIsIgnored(t *testing.T) {
	f := newFixture(t, 1)
	f.addInstallation("second")
	f.reports["second"] = soundReport()
	f.reports["second"].Pools[0].Resource = "example.com/storage"
	f.addInstallation("original")
	f.answer("original", kubeapi.Output{Stderr: "flag provided but not defined: -log-format", ExitCode: 2})
	f.run("status").expect(0, "example.com/storage 1 1 2 of 2\nrdma/ib 1 1 2 of 2")
}
