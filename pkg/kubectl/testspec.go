package kubectl

// This file has the specs of a test's pods and claims.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

const (
	testContainer = "test"
	testProgram   = "/usr/bin/" + programName
)

// podSpec returns the part that all nodes share. Without --host-network and --ipc-lock, it meets the level "restricted".
//
// It has no volume, since an emptyDir stops "kubectl drain". It requests no CPU, so it fits on each node, and evicts nothing.
// It names no user, since OpenShift assigns one. The image has one that is not root.
func (r *testRun) podSpec() corev1.PodSpec {
	security := &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	if r.ipcLock { // only a process of root gets an added capability
		security.RunAsNonRoot, security.RunAsUser = nil, new(int64(0))
		security.Capabilities.Add = []corev1.Capability{"IPC_LOCK"}
	}
	return corev1.PodSpec{
		Containers: []corev1.Container{{
			Name:            testContainer,
			Image:           r.image,
			Command:         []string{testProgram, fabrictest.AgentCommand, fabrictest.StepWait},
			SecurityContext: security,
		}},
		RestartPolicy:                 corev1.RestartPolicyNever,
		HostNetwork:                   r.hostNetwork,
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(0)), // so a pod also goes if its node has died
	}
}

// podFor returns the pod of one node. It goes through the scheduler, as that of a job does.
func (r *testRun) podFor(n *testNode, owner metav1.OwnerReference, lifetime time.Duration) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: r.metadata(n.pod, owner), Spec: r.podSpec()}
	pod.Annotations = map[string]string{}
	for _, annotation := range r.annotations {
		key, value, _ := strings.Cut(annotation, "=")
		pod.Annotations[key] = value
	}
	pod.Spec.ActiveDeadlineSeconds = new(int64(lifetime.Seconds()))
	pod.Spec.Tolerations = tolerationsOf(n.taints)
	onlyThisNode := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{n.Name}}
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{onlyThisNode}}},
		},
	}}

	resources := &pod.Spec.Containers[0].Resources
	resources.Limits = corev1.ResourceList{}
	for _, request := range n.requests {
		if !request.isClaim {
			resources.Limits[corev1.ResourceName(request.resource)] = *resource.NewQuantity(request.slots, resource.DecimalSI)
			continue
		}
		claim := grant.DRAClass(request.resource)
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{
			Name: claim, ResourceClaimTemplateName: new(r.templateName(request.resource)),
		})
		resources.Claims = append(resources.Claims, corev1.ResourceClaim{Name: claim})
	}
	return pod
}

// tolerationsOf allows a cordon, and the taints that a node has now. So a taint that comes during the test still evicts the pod.
func tolerationsOf(taints []corev1.Taint) []corev1.Toleration {
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	var tolerations []corev1.Toleration
	for _, taint := range slices.Concat([]corev1.Taint{cordon}, taints) {
		toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
		if !slices.Contains(tolerations, toleration) {
			tolerations = append(tolerations, toleration)
		}
	}
	return tolerations
}

func (r *testRun) templateName(pool string) string {
	return fmt.Sprint(r.name, "-", grant.DRAClass(pool))
}

// templateFor returns the template of a claim for all devices that a pool has on a node.
func (r *testRun) templateFor(pool string, owner metav1.OwnerReference) *resourcev1.ResourceClaimTemplate {
	all := &resourcev1.ExactDeviceRequest{DeviceClassName: grant.DRAClass(pool), AllocationMode: resourcev1.DeviceAllocationModeAll}
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: r.metadata(r.templateName(pool), owner)}
	template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "adapters", Exactly: all}}
	return template
}
