package kubeapi

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Namespace is the plugin's.
const Namespace = "kube-system"

// New returns a cluster with the plugin's DaemonSet and ConfigMap, and no node.
// The DaemonSet has labels that no shipped manifest has, as after the chart's nameOverride.
func New() *Cluster {
	labels := map[string]string{"app.kubernetes.io/name": "renamed"}
	spec := corev1.PodSpec{
		Containers: []corev1.Container{{
			Name:         "plugin",
			Image:        "localhost/mirrored:1",
			VolumeMounts: []corev1.VolumeMount{{Name: "config", MountPath: "/k8s-rdma-shared-dev-plugin"}},
		}},
		Volumes: []corev1.Volume{
			{Name: "sockets", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/lib/kubelet/device-plugins"}}},
			{Name: "config", VolumeSource: corev1.VolumeSource{
				ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "rdma-devices"}},
			}},
		},
	}
	return &Cluster{
		DaemonSets: []*appsv1.DaemonSet{{
			ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "plugin"},
			Spec: appsv1.DaemonSetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: labels},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
			},
		}},
		ConfigMaps: []*corev1.ConfigMap{{
			ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "rdma-devices"},
			Data:       map[string]string{"config.json": `{"configList": []}`},
		}},
	}
}

// AddNode adds a node that is ready, and has no pod.
func (c *Cluster) AddNode(name string) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{
			Capacity:    corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8")},
			Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	c.Nodes = append(c.Nodes, node)
	return node
}

// SetSlots gives a node the capacity of a pool.
func SetSlots(node *corev1.Node, pool corev1.ResourceName, healthy, all int64) {
	node.Status.Capacity[pool] = *resource.NewQuantity(all, resource.DecimalSI)
	node.Status.Allocatable[pool] = *resource.NewQuantity(healthy, resource.DecimalSI)
}

// AddPlugin adds a ready pod of the first DaemonSet to a node.
func (c *Cluster) AddPlugin(node, name string) *corev1.Pod {
	daemonSet := c.DaemonSets[0]
	template := daemonSet.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName = Namespace, name, node
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: daemonSet.Name, Controller: new(true)}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: "plugin", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
	}}
	c.Pods = append(c.Pods, pod)
	return pod
}
