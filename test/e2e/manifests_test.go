//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/internal/cluster"
)

const shippedChart = "../../deployment/helm/k8s-rdma-shared-dp"

// dryRun has the API server check each object whose kind it knows, and returns the manifests.
func dryRun(t *testing.T, manifests string) string {
	t.Helper()
	foreign := regexp.MustCompile(`(?m)^apiVersion: \S+\.(com|cncf\.io)/`)
	var known []string
	for object := range strings.SplitSeq(manifests, "\n---\n") {
		if !foreign.MatchString(object) {
			known = append(known, object)
		}
	}
	run(t, strings.Join(known, "\n---\n"), "kubectl", "create", "--dry-run=server", "--filename", "-")
	return manifests
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func TestAPIServerTakesEveryManifestOfTheManual(t *testing.T) {
	overlays, _ := filepath.Glob("../../deployment/overlays/*")
	for _, overlay := range overlays {
		dryRun(t, kubectl(t, "kustomize", overlay))
	}
	examples, _ := filepath.Glob("../../deployment/examples/*")
	for _, example := range examples {
		dryRun(t, readFile(t, example))
	}

	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readFile(t, "../../docs/install.md"), -1)
	kustomization, values := blocks[0][1], blocks[1][1]
	deployment := t.TempDir()
	must(t, os.CopyFS(deployment, os.DirFS("../../deployment")))
	must(t, os.Mkdir(deployment+"/mine", 0o755))
	must(t, os.WriteFile(deployment+"/mine/kustomization.yaml", []byte(kustomization), 0o644))
	const image = "registry.example.com/k8s-rdma-shared-dp:1"
	expectIn(t, dryRun(t, kubectl(t, "kustomize", deployment+"/mine")), image, "NET_ADMIN", "USE_CDI", "NODE_NAME", "HTTP_ADDRESS")
	expectIn(t, dryRun(t, run(t, values, "helm", "template", shippedChart, "--values", "-")), image, "kind: PodMonitor", "RDMAPortDown", "rdma.available")
}

func TestChartValues(t *testing.T) {
	for values, c := range map[string]struct{ has, lacks string }{
		`{}`: {"automountServiceAccountToken: false", "ClusterRole"},
		`config: {configList: [{resourceName: a, devices: [ib0], nodeSelector: {a: b}}]}`: {"kind: ClusterRoleBinding", "Token: false"},
		`{existingConfigMap: mine, rbac: {create: true}}`:                                 {`configMap: {name: "mine"}`, "kind: ConfigMap"},
		`{kubeletRootDir: "/data/k 8/", linkUp: true}`:                                    {`"/host/data/k 8/plugins_registry"`, "containerPort"},
		`image: {tag: 20261225}`:                                                          {`dp:20261225"`, "e+07"},
		`{updateStrategy: {type: OnDelete}, podLabels: {a: b}}`:                           {"a: b", "maxSurge"},
	} {
		manifests := dryRun(t, run(t, values, "helm", "template", shippedChart, "--values", "-"))
		if !strings.Contains(manifests, c.has) || strings.Contains(manifests, c.lacks) {
			t.Errorf("%s should give %q and not %q:\n%s", values, c.has, c.lacks, manifests)
		}
	}
	for _, values := range []string{
		`linkup: true`, `metrics: {alerts: {enabled: true}}`, `updateStrategy: {rollingUpdate: {maxSurge: 0}}`,
		`config: {configList: [{resourceName: a}]}`, `config: {configList: [{resourceName: a, selectors: {vendors: [0x15b3]}}]}`,
	} {
		if _, err := cluster.Run(values, "helm", "template", shippedChart, "--values", "-"); err == nil {
			t.Errorf("the chart takes %s", values)
		}
	}
}
