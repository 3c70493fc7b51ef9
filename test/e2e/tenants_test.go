//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

// podsIn returns a pod for each template of some manifests.
func podsIn(t *testing.T, manifests string) (pods []string) {
	t.Helper()
	type templated struct{ Template corev1.PodTemplateSpec }
	for text := range strings.SplitSeq(manifests, "\n---\n") {
		var object struct {
			Spec struct {
				corev1.PodSpec
				templated
				MPIReplicaSpecs map[string]templated
			}
		}
		must(t, yaml.Unmarshal([]byte(text), &object))
		specs := []corev1.PodSpec{object.Spec.PodSpec, object.Spec.Template.Spec}
		for _, replica := range object.Spec.MPIReplicaSpecs {
			specs = append(specs, replica.Template.Spec)
		}
		for _, spec := range specs {
			if data, err := json.Marshal(spec); err == nil && len(spec.Containers) > 0 {
				pods = append(pods, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "example"}, "spec": %s}`, data))
			}
		}
	}
	return pods
}

func TestExamplesAreRestrictedAndAQuotaCountsSlots(t *testing.T) {
	needs(t, 25, "Pod Security admission")
	install(t, newHost(t, 1), "base", "")
	awaitAllocatable(t, "rdma/ib", "1k")
	run(t, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: tenant, labels: {pod-security.kubernetes.io/enforce: restricted}}}", "kubectl", "create", "--filename", "-")
	t.Cleanup(func() { kubectl(t, "delete", "pods", "--all", "--namespace", "tenant") })
	must(t, cluster.Succeeds("kubectl", "get", "serviceaccount/default", "--namespace", "tenant"))
	create := func(pod string, flags ...string) string {
		_, err := cluster.Run(pod, "kubectl", append([]string{"create", "--namespace", "tenant", "--filename", "-"}, flags...)...)
		return fmt.Sprint(err)
	}
	expectIn(t, create(withSlot("plain"), "--dry-run=server"), "violates PodSecurity")
	examples, _ := filepath.Glob("../../deployment/examples/*")
	for _, example := range examples {
		pods := podsIn(t, readFile(t, example))
		if len(pods) == 0 {
			t.Error(example, "has no pod")
		}
		for _, pod := range pods {
			// The level restricted forbids hostNetwork. The rest of that example must still pass.
			pod = strings.Replace(pod, `"hostNetwork":true`, `"hostNetwork":false`, 1)
			expect(t, example, create(pod, "--dry-run=server"), "<nil>")
		}
	}

	kubectl(t, "create", "quota", "rdma", "--namespace", "tenant", "--hard", "requests.rdma/ib=1")
	awaitValue(t, "quota/rdma --namespace tenant", ".status.used.*", "0")
	example := strings.Replace(readFile(t, "../../deployment/examples/pod.yaml"), "/dev/infiniband'", "/dev/infiniband && exec sleep 999'", 1)
	expect(t, "the first pod", create(strings.Replace(example, "restartPolicy: Never", "terminationGracePeriodSeconds: 1", 1)), "<nil>")
	expectIn(t, create(strings.Replace(example, "rdma-example", "second", 1)), "exceeded quota: rdma")
	must(t, cluster.Succeeds("sh", "-c", "kubectl logs --namespace tenant rdma-example | grep uverbs0"))
}
