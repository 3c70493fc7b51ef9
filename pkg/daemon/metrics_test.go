package daemon

import (
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/simhost"
)

// scrape returns "" while nothing answers.
func (r *rig) scrape() string {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, "http://"+r.options.HTTPAddress+"/metrics", nil)
	must(r.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestMetricsFollowPoolsAndPods(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	r.SetState("mlx5_1", 1, simhost.Down)
	predecessor, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	r.options.HTTPAddress = predecessor.Addr().String()
	ib := entry("ib", 2, `"allocationMode": "perDevice", "health": {"gracePeriodSeconds": 0}`)
	r.configure(ib, entry("other", 1, ""))
	r.start()
	r.awaitSlots("ib", 2, 4) // a port that is taken holds nothing up
	r.awaitLog("cannot serve metrics and probes yet")
	must(t, predecessor.Close())

	_, err = r.kubelet.Admit("trainer", "rdma/ib", 2)
	must(t, err)
	_, _ = r.kubelet.Allocate("rdma/ib", "unknown")
	for _, series := range []string{
		`build_info{goversion=`,
		`slots{health="healthy",resource="rdma/ib"} 2`,
		`slots{health="unhealthy",resource="rdma/ib"} 2`,
		`pool_device_info{device="mlx5_1",numa_node="1",pci_address="0000:14:00.0",resource="rdma/ib"} 1`,
		`port_active{device="mlx5_1",port="1",resource="rdma/other"} 0`,
		`registered{resource="rdma/ib"} 1`,
		`registrations_total{resource="rdma/ib",route="legacy"} 1`,
		`allocations_total{resource="rdma/ib"} 2`,
		`allocation_errors_total{resource="rdma/ib"} 1`,
		`config_reload_success 1`,
		`container_device_info{container="main",device="mlx5_0",namespace="default",pod="trainer",resource="rdma/ib"} 1`,
	} {
		r.await(series, func() bool { return strings.Contains(r.scrape(), "\nrdma_device_plugin_"+series) })
	}
	text := r.scrape()
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v %v", problems, err)
	}
	expectDocumented(t, text)

	r.kubelet.DeletePods()
	r.configure(ib)
	r.await("series to go", func() bool {
		text := r.scrape()
		return text != "" && !strings.Contains(text, "rdma/other") && !strings.Contains(text, "trainer")
	})
	r.Write("/config/config.json", "{")
	r.await("the failed reload", func() bool { return strings.Contains(r.scrape(), "config_reload_success 0") })
}

// expectDocumented holds the manual and the alert rules against a scrape.
func expectDocumented(t *testing.T, scrape string) {
	t.Helper()
	name := regexp.MustCompile(`rdma_device_plugin_(\w+)`)
	manual, err := os.ReadFile("../../docs/metrics.md")
	must(t, err)
	for _, match := range name.FindAllStringSubmatch(scrape, -1) {
		if !strings.Contains(string(manual), "`"+match[1]+"`") {
			t.Errorf("the manual lacks %s", match[0])
		}
	}
	alerts, err := os.ReadFile("../../deployment/helm/k8s-rdma-shared-dp/alerts.yaml")
	must(t, err)
	for _, used := range name.FindAllString(string(alerts)+string(manual), -1) {
		if !strings.Contains(scrape, "# TYPE "+used+" ") {
			t.Errorf("there is no metric %s", used)
		}
	}
}

func TestReadinessNeedsKubeletAndLivenessDoesNot(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.options.ProbeSocket = r.Path("p")
	r.configure(entry("ib", 1, ""))
	r.start()
	awaitReadiness := func(complaint string) {
		t.Helper()
		r.await("readiness to say "+complaint, func() bool {
			err := metrics.Probe(t.Context(), r.options.ProbeSocket, "/readyz")
			return err == nil && complaint == "" || err != nil && err.Error() == complaint
		})
		must(t, metrics.Probe(t.Context(), r.options.ProbeSocket, "/healthz"))
	}
	awaitReadiness("")
	r.kubelet.Stop()
	awaitReadiness("rdma/ib has no stream to kubelet")
	r.kubelet.Start()
	r.configure(entry("ib", 1, ""), entry("labelled", 1, `"nodeSelector": {"a": "b"}`))
	awaitReadiness("rdma/labelled waits for the node's labels")
}
