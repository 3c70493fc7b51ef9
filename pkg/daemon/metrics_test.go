package daemon_test

import (
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestMetricsNameALostAdapterAndWhoHoldsAndUsesIt(t *testing.T) {
	for name, folder := range map[string]string{
		"cgroupfs": "/kubepods/burstable/podUID", "cgroup v1": "/rdma/kubepods/podUID",
		"systemd": "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-podU_ID.slice",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := simnode.New(t, 2)
			r.Configure(simnode.Entry("ib", 2, ""))
			r.StartWithMetrics()
			r.AwaitSlots("ib", 2, 2)
			uid := fakekubelet.PodUID("trainer")
			folder = strings.NewReplacer("UID", uid, "U_ID", strings.ReplaceAll(uid, "-", "_")).Replace(folder)
			r.Write("/sys/fs/cgroup"+folder+"/rdma.current", "mlx5_0 hca_handle=1 hca_object=6 \nmlx5_1 hca_handle=0 hca_object=0 ")
			if name != "cgroup v1" {
				r.Write("/sys/fs/cgroup/cgroup.controllers", "rdma")
			}
			for _, pod := range []string{"trainer", "unknown"} {
				_, err := r.Kubelet.Admit(pod, "rdma/ib", 1)
				rig.Must(t, err)
			}
			r.Remove("mlx5_1")
			r.Add(fakehost.GPUNode(3)[2])
			for _, series := range []string{
				`pool_device_info{device="mlx5_2"`,
				`device_problem{cause="lost",device="mlx5_1",missed="true",resource="rdma/ib"} 1`,
				`device_healthy{device="mlx5_1",resource="rdma/ib"} 0`,
				`slots_in_use{resource="rdma/ib"} 2`,
				`container_device_info{container="main",device="mlx5_1",namespace="default",pod="trainer",resource="rdma/ib"} 1`,
				`pod_open_objects{device="mlx5_0",namespace="default",pod="trainer"} 6`,
				`pod_open_handles{device="mlx5_1",namespace="default",pod="trainer"} 0`,
			} {
				r.AwaitSeries(series)
			}
			text := r.Scrape()
			if strings.Contains(text, `device="mlx5_2",namespace`) || strings.Contains(text, `pod="unknown"} `) {
				t.Errorf("a pod is shown with a device that it was not granted, or with use that is not known:\n%s", text)
			}
			expectDocumented(t, text)
		})
	}
}

func TestMetricsFollowPoolsAndPods(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2)
	r.SetState("mlx5_1", 1, fakehost.Down)
	predecessor, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Must(t, err)
	r.Options.HTTPAddress = predecessor.Addr().String()
	ib := simnode.Entry("ib", 2, `"allocationMode": "perDevice", "health": {"gracePeriodSeconds": 0}`)
	r.Configure(ib, simnode.Entry("other", 1, ""))
	r.Start()
	r.AwaitSlots("ib", 2, 4) // a port that is taken holds nothing up
	r.AwaitLog("cannot serve metrics and probes yet")
	rig.Must(t, predecessor.Close())

	_, err = r.Kubelet.Admit("trainer", "rdma/ib", 2)
	rig.Must(t, err)
	_, _ = r.Kubelet.Allocate("rdma/ib", "unknown")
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
		r.AwaitSeries(series)
	}
	text := r.Scrape()
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v %v", problems, err)
	}
	expectDocumented(t, text)

	r.Kubelet.DeletePods()
	r.Configure(ib)
	r.Await("series to go", func() bool {
		text := r.Scrape()
		return text != "" && !strings.Contains(text, "rdma/other") && !strings.Contains(text, "trainer")
	})
	r.Write(r.ConfigFile, "{")
	r.Await("the failed reload", func() bool { return strings.Contains(r.Scrape(), "config_reload_success 0") })
}

// expectDocumented holds the manual, the alerts and the dashboard against the metrics.
func expectDocumented(t *testing.T, scrape string) {
	t.Helper()
	name := regexp.MustCompile(`rdma_device_plugin_(\w+)`)
	manual, err := os.ReadFile("../../docs/metrics.md")
	rig.Must(t, err)
	for _, match := range name.FindAllStringSubmatch(scrape, -1) {
		if !strings.Contains(string(manual), "`"+match[1]+"`") {
			t.Errorf("the manual lacks %s", match[0])
		}
	}
	for _, file := range []string{"deployment/helm/k8s-rdma-shared-dp/alerts.yaml", "deployment/helm/k8s-rdma-shared-dp/dashboard.json", "docs/metrics.md"} {
		text, err := os.ReadFile("../../" + file)
		rig.Must(t, err)
		source, err := os.ReadFile("../metrics/collector.go") // no one scrape has every series
		rig.Must(t, err)
		for _, used := range name.FindAllStringSubmatch(string(text), -1) {
			if !strings.Contains(string(source), `describe("`+used[1]+`"`) {
				t.Errorf("%s uses %s, which does not exist", file, used[0])
			}
		}
	}
}

func TestReadinessNeedsKubeletAndLivenessDoesNot(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("ib", 1, ""))
	r.Start()
	awaitReadiness := func(complaint string) {
		t.Helper()
		r.AwaitReadiness(complaint)
		rig.Must(t, metrics.Probe(t.Context(), r.Options.ProbeSocket, "/healthz"))
	}
	awaitReadiness("")
	r.Kubelet.Stop()
	awaitReadiness("rdma/ib has no stream to kubelet")
	r.Kubelet.Start()
	r.API.Answer(http.StatusForbidden)
	r.Configure(simnode.Entry("ib", 1, ""), simnode.Entry("labelled", 1, `"nodeSelector": {"a": "b"}`))
	awaitReadiness("rdma/labelled: it has a nodeSelector, and waits")
}

func TestAdapterThatTakesALostOnesNameIsNotShownAsLost(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2)
	r.Configure(simnode.Entry("ib", 1, ""))
	r.StartWithMetrics()
	r.AwaitSlots("ib", 1, 1)
	r.Remove("mlx5_0")
	r.Rename("mlx5_1", "mlx5_0")
	r.AwaitSeries(`device_problem{cause="lost",device="0000:13:00.0"`)
	r.AwaitSeries(`device_healthy{device="mlx5_0",resource="rdma/ib"} 1`)
}

func TestAnAnswerOfThePodResourcesAPIPastItsLimitIsLogged(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("ib", 1, ""))
	r.StartWithMetrics()
	r.AwaitSlots("ib", 1, 1)
	_, err := r.Kubelet.Admit(strings.Repeat("n", 16<<20), "rdma/ib", 1)
	rig.Must(t, err)
	r.AwaitSeries("pod_resources_up 0")
	r.ExpectLogged("larger than max", 1)
}
