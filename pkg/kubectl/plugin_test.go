package kubectl

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
)

func TestOnlyAPodThatMountsKubeletsFolderCanBeThePlugin(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*corev1.PodSpec)
		want   bool
	}{
		"ours":                         {change: func(*corev1.PodSpec) {}, want: true},
		"with all of kubelet's folder": {change: func(s *corev1.PodSpec) { s.Volumes[0].HostPath.Path = "/var/lib/kubelet/" }, want: true},
		"with one file of the config":  {change: func(s *corev1.PodSpec) { s.Containers[0].VolumeMounts[0].MountPath += "/config.json" }, want: true},
		"with the embedded config": {
			change: func(s *corev1.PodSpec) {
				s.Containers[0].VolumeMounts, s.Containers[0].Image = nil, "example.com/k8s-rdma-shared-dp:1"
			},
			want: true,
		},
		"another device plugin":  {change: func(s *corev1.PodSpec) { s.Containers[0].VolumeMounts = nil }},
		"a tenant's copy":        {change: func(s *corev1.PodSpec) { s.Volumes = s.Volumes[1:] }},
		"a job with a host path": {change: func(s *corev1.PodSpec) { s.Volumes[0].HostPath.Path = "/data" }},
		"a pod without a node":   {change: func(s *corev1.PodSpec) { s.NodeName = "" }},
	} {
		pod := kubeapi.New().AddPlugin("n1", "pod")
		c.change(&pod.Spec)
		if _, got := asPlugin(pod); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestACommandStartsWithTheFlagThatStopsTheOriginalAndHasOnlyThePathFlags(t *testing.T) {
	for _, c := range []struct{ command, args, want string }{
		{want: "/bin/k8s-rdma-shared-dp --log-format=text"},
		{command: "/bin/k8s-rdma-shared-dra", args: "--use-cdi", want: "/bin/k8s-rdma-shared-dra --log-format=text"},
		{command: "sh -c", args: "state-dir run", want: "/bin/k8s-rdma-shared-dp --log-format=text"},
		{
			command: "/bin/k8s-rdma-shared-dp -config-file /c.json", args: "--http-address :1 --kubelet-root-dir=/k --state-dir",
			want: "/bin/k8s-rdma-shared-dp --log-format=text --config-file=/c.json --kubelet-root-dir=/k --state-dir=",
		},
	} {
		got := commandOf(corev1.Container{Command: strings.Fields(c.command), Args: strings.Fields(c.args)})
		expectEqual(t, strings.Join(got, " "), c.want)
	}
}
