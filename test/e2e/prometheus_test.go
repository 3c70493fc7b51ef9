//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const prometheusAddress = "127.0.0.1:9090"

// startPrometheus does what the Prometheus Operator would with the chart's
// PodMonitor and PrometheusRule. The rule for a lost adapter is tuned to fire at once.
func startPrometheus(t *testing.T) {
	t.Helper()
	var monitor struct {
		Spec struct {
			PodMetricsEndpoints []struct{ Relabelings json.RawMessage }
		}
	}
	var rules struct{ Spec json.RawMessage }
	render := func(template string) []byte {
		return []byte(run(t, "metrics: {enabled: true, podMonitor: {enabled: true}, alerts: {enabled: true, rules: {RDMAAdapterLost: {for: 1s}}}}",
			"helm", "template", shippedChart, "--values", "-", "--show-only", "templates/"+template))
	}
	must(t, yaml.Unmarshal(render("podmonitor.yaml"), &monitor))
	must(t, yaml.Unmarshal(render("alerts.yaml"), &rules))
	relabelings := strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label",
		"[{", `[{"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"}, {`).Replace(string(monitor.Spec.PodMetricsEndpoints[0].Relabelings))

	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/rules.yaml", rules.Spec, 0o644))
	must(t, os.WriteFile(dir+"/prometheus.yaml", fmt.Appendf(nil, `
global: {scrape_interval: 2s, evaluation_interval: 1s}
rule_files: [rules.yaml]
scrape_configs:
  - job_name: plugin
    honor_labels: true
    kubernetes_sd_configs: [{role: pod, kubeconfig_file: %q, namespaces: {names: [kube-system]}}]
    relabel_configs: %s
`, os.Getenv("KUBECONFIG"), relabelings), 0o644))
	p := rig.Start("prometheus", "--config.file", dir+"/prometheus.yaml", "--storage.tsdb.path", dir+"/data", "--web.listen-address", prometheusAddress)
	t.Cleanup(func() {
		if _ = p.Stop(syscall.SIGKILL); t.Failed() {
			keepLog(t, "prometheus", p.Log.String())
		}
	})
}

// query returns the labels and the value of each series.
func query(expression string) (series []string, err error) {
	output, err := cluster.Run("", "busybox", "wget", "-qO-", "http://"+prometheusAddress+"/api/v1/query?query="+url.QueryEscape(expression))
	if err != nil {
		return nil, err
	}
	var answer struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  [2]json.RawMessage
			}
		}
	}
	err = json.Unmarshal([]byte(output), &answer)
	for _, r := range answer.Data.Result {
		series = append(series, fmt.Sprintf("%v %s", r.Metric, r.Value[1]))
	}
	return series, err
}

// awaitSeries waits until the query gives one series, which has these parts.
func awaitSeries(t *testing.T, expression string, parts ...string) (found string) {
	t.Helper()
	must(t, cluster.Eventually(func() error {
		series, err := query(expression)
		if err != nil || len(series) != 1 {
			return fmt.Errorf("%s gives %v, %w", expression, series, err)
		}
		found = series[0]
		return nil
	}))
	expectIn(t, found, parts...)
	return found
}
