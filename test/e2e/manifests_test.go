//go:build e2e

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

// shippedChart may be replaced by one that "make dist" has packaged.
var shippedChart = cmp.Or(os.Getenv("CHART"), "../../deployment/helm/k8s-rdma-shared-dp")

// render renders the shipped chart.
func render(values string, args ...string) (string, error) {
	return renderChart(shippedChart, values, args...)
}

// renderChart runs helm template for this cluster's version.
func renderChart(chart, values string, args ...string) (string, error) {
	version, err := cluster.Run("", "kubelet", "--version")
	if err != nil {
		return "", err
	}
	return cluster.Run(values, "helm", append([]string{"template", chart, "--kube-version", strings.Fields(version)[1], "--values", "-"}, args...)...)
}

func mustRender(t *testing.T, values string, args ...string) string {
	t.Helper()
	manifests, err := render(values, args...)
	must(t, err)
	return manifests
}

// dryRun has the API server check each object whose kind it knows, and returns the manifests.
func dryRun(t *testing.T, manifests string) string {
	t.Helper()
	foreign := regexp.MustCompile(`(?m)^apiVersion: \S+\.(com|org|cncf\.io)/`)
	var known []string
	for object := range strings.SplitSeq(manifests, "\n---\n") {
		tooNew := !node.AtLeast(30) && strings.Contains(object, "kind: ValidatingAdmissionPolicy") || !node.AtLeast(35) && strings.Contains(object, "image: {reference:")
		if !foreign.MatchString(object) && !tooNew {
			known = append(known, object)
		}
	}
	if len(known) > 0 {
		run(t, strings.Join(known, "\n---\n"), "kubectl", "create", "--dry-run=server", "--filename", "-")
	}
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
		if strings.Contains(dryRun(t, kustomize(t, overlay)), "kind: ConfigMap") != strings.HasSuffix(overlay, "default-config") {
			t.Errorf("%s: only the overlay default-config may replace a user's config", overlay)
		}
	}
	examples, _ := filepath.Glob("../../deployment/examples/*")
	for _, example := range examples {
		dryRun(t, readFile(t, example))
	}

	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readFile(t, "../../docs/install.md"), -1)
	values, kustomization := blocks[0][1], blocks[1][1]
	deployment := t.TempDir()
	must(t, os.CopyFS(deployment, os.DirFS("../../deployment")))
	must(t, os.Mkdir(deployment+"/mine", 0o755))
	must(t, os.WriteFile(deployment+"/mine/kustomization.yaml", []byte(kustomization), 0o644))
	const image = "registry.example.com/k8s-rdma-shared-dp:1"
	expectIn(t, dryRun(t, kustomize(t, deployment+"/mine")), image, "NET_ADMIN", "USE_CDI", "REPORT_TO_NODE", "HTTP_ADDRESS")
	expectIn(t, dryRun(t, mustRender(t, values)), image, "kind: PodMonitor", "RDMAPortDown", "rdma.available")
}

func TestChartValues(t *testing.T) {
	for values, c := range map[string]struct{ has, lacks string }{
		`{}`: {"automountServiceAccountToken: false", "ClusterRole"},
		`config: {configList: [{resourceName: a, devices: [ib0], nodeSelector: {a: b}}]}`:                                        {"kind: ClusterRoleBinding", "Token: false"},
		`{existingConfigMap: mine, rbac: {create: true}}`:                                                                        {`configMap: {name: "mine"}`, "kind: ConfigMap"},
		`{kubeletRootDir: "/data/k 8/", linkUp: true}`:                                                                           {`"/host/data/k 8/plugins_registry"`, "containerPort"},
		`image: {tag: 20261225}`:                                                                                                 {`dp:20261225"`, "e+07"},
		`{updateStrategy: {type: OnDelete}, podLabels: {a: b}}`:                                                                  {"a: b", "maxSurge"},
		`{image: {repository: 'a" #', tag: "b\nc: d"}}`:                                                                          {`image: "a\" #:b\nc: d"`, "\nc: d"},
		`metrics: {enabled: true, address: "::", podMonitor: {enabled: true, interval: "1s\nx: y"}}`:                             {`"[::]:9845"`, "\nx: y"},
		`{securityContext: {seLinuxOptions: {type: spc_t}}, serviceAccount: {name: default}}`:                                    {`"seLinuxOptions":{"type":"spc_t"}`, "kind: ServiceAccount"},
		`extraEnv: [{name: A, value: b}]`:                                                                                        {`{"name":"A","value":"b"}`, "args:"},
		`{extraArgs: [--log-level=debug], minReadySeconds: 7}`:                                                                   {`args: ["--log-level=debug"]`, "minReadySeconds: 0"},
		`probes: {readiness: {periodSeconds: 7}, liveness: {enabled: false}}`:                                                    {`"periodSeconds":7`, "livenessProbe"},
		`metrics: {enabled: true, alerts: {enabled: true, rules: {RDMAPortDown: {for: 7m}, RDMAScanFailing: {enabled: false}}}}`: {"for: 7m", "RDMAScanFailing"},
		`metrics: {enabled: true}`:                                                                                               {`"[$(NODE_IP)]:9845"`, "pod-resources"},
		`metrics: {enabled: true, alerts: {enabled: true, runbookBase: "https://example.com/r"}}`:                                {"runbook_url: https://example.com/r#rdmaportdown", "github.com"},
		`image: {digest: "sha256:` + strings.Repeat("0", 64) + `"}`:                                                              {"shared-dp@sha256:000", "shared-dp:"},
		`{nameOverride: rdma, fullnameOverride: whole}`:                                                                          {"name: whole\n", `name: "k8s-rdma-shared-dp"`},
		`nameOverride: rdma`: {"name: release-name-rdma\n", `name: "k8s-rdma-shared-dp"`},
		`config: {configList: [{resourceName: a, devices: [ib0], memlock: 1Gi}]}`: {"HOOK_DIR", "NET_ADMIN"},
		`hook: {enabled: true, dir: /opt/rdma/}`:                                  {"path: \"/opt/rdma\"", "plugins/k8s-rdma-shared-dp"},
		`{cdi: true}`:                                                             {"/host/var/run/cdi", "HOOK_DIR"},
		`metrics: {dashboard: {enabled: true}}`:                                   {"grafana_dashboard", "PrometheusRule"},
	} {
		manifests := dryRun(t, mustRender(t, values))
		if !strings.Contains(manifests, c.has) || strings.Contains(manifests, c.lacks) {
			t.Errorf("%s should give %q and not %q:\n%s", values, c.has, c.lacks, manifests)
		}
	}
	for _, values := range []string{
		`metrics: {enabled: true, alerts: {enabled: true, rules: {RDMAPortDwn: {for: 1m}}}}`,
		`metrics: {enabled: true, address: 127.0.0.1, podMonitor: {enabled: true}}`,
		`config: {configList: [{resourceName: a, devices: [ib0], env: {A: no}}]}`, `config: {configList: [{resourceName: a, devices: [ib0], env: {N: a}}]}`,
		`config: {configList: [{resourceName: a, devices: [ib0], nodeSelector: {firmware: 28.40}}]}`,
		`hook: {dir: hook}`, `hook: {dir: /}`, `linkup: true`, `dra: {enabled: true}`, `metrics: {alerts: {enabled: true}}`, `updateStrategy: {rollingUpdate: {maxSurge: 0}}`,
		`config: {configList: [{resourceName: a}]}`, `config: {configList: [{resourceName: a, selectors: {vendors: [0x15b3]}}]}`,
	} {
		if _, err := render(values); err == nil {
			t.Errorf("the chart takes %s", values)
		}
	}
}

func TestReleasedValuesKeepTheirMeaning(t *testing.T) {
	manifests := mustRender(t, readFile(t, releasedValues))
	expectIn(t, dryRun(t, manifests), "automountServiceAccountToken: false", `{name: USE_CDI, value: "false"}`, "maxSurge: 1")
	expectIn(t, run(t, manifests, os.Getenv("SANDBOX")+"/k8s-rdma-shared-dp", "validate", "--strict", "--manifest", "-"), "offers rdma/ib, rdma/roce")
}

func TestChartAndCommandGiveTheSameClasses(t *testing.T) {
	needs(t, 37, "DeviceClasses with extended resources")
	var pools []string
	for _, more := range []string{
		`"resourceName": "A_b.c", "apis": ["dra"]`, `"resourceName": "plain", "apis": ["dra", "devicePlugin"]`, `"resourceName": "slots"`,
		`"ResourcePrefix": "s.example.com", "resourceName": "cased", "APIs": "DRA"`,
		`"resourcePrefix": "z.example.com", "apis": ["devicePlugin", "dra"], "resourceName": "` + strings.Repeat("n", 63) + `"`,
	} {
		pools = append(pools, `{"rdmaHcaMax": 1, "devices": ["ib0"], `+more+`}`)
	}
	list := "[" + strings.Join(pools, ",") + "]"
	describe := func(manifests string) string {
		return run(t, manifests, "kubectl", "create", "--dry-run=server", "--filename", "-", "--output", "jsonpath={.metadata.name} {.spec}")
	}
	chart := describe(mustRender(t, `{"dra": {"enabled": true}, "config": {"configList": `+list+`}}`, "--show-only", "templates/classes.yaml"))
	expect(t, "the chart's classes", chart, describe(classes(t, list)))
	expectIn(t, chart, "rdma-plain", `"extendedResourceName":"rdma/A_b.c"`)
}

func TestEveryObjectOfTheChartHasTheCommonLabels(t *testing.T) {
	manifests := mustRender(t, `{commonLabels: {team: hpc}, reportToNode: true, dra: {enabled: true}, config: {configList: [{resourceName: a, devices: [ib0], apis: [dra]}]},
  metrics: {enabled: true, podMonitor: {enabled: true}, alerts: {enabled: true}, dashboard: {enabled: true}}}`)
	for text := range strings.SplitSeq(manifests, "\n---\n") {
		var object metav1.PartialObjectMetadata
		if must(t, yaml.Unmarshal([]byte(text), &object)); object.Kind != "" && object.Labels["team"] != "hpc" {
			t.Errorf("%s %s has the labels %v", object.Kind, object.Name, object.Labels)
		}
	}
}
