package daemon_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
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
	manual, err := os.ReadFile("../../docs/reference/metrics.md")
	rig.Must(t, err)
	for _, match := range name.FindAllStringSubmatch(scrape, -1) {
		if !strings.Contains(string(manual), "`"+match[1]+"`") {
			t.Errorf("the manual lacks %s", match[0])
		}
	}
	for _, file := range []string{"deployment/helm/k8s-rdma-shared-dp/alerts.yaml", "deployment/helm/k8s-rdma-shared-dp/dashboard.json", "docs/monitoring.md"} {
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
	awaitReadiness("rdma/ib is not connected to kubelet")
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

func TestAPodThatGetsTooFewAdaptersStartsAndItsOwnerHears(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2)
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 2, `"allocationMode": "perDevice"`))
	r.Start()
	r.AwaitSlots("ib", 4, 4)
	r.Delete("/dev/infiniband/uverbs1") // a problem that gives no other pod an Event
	r.AwaitSlots("ib", 2, 4)
	_, err := r.Kubelet.Admit("job", "rdma/ib", 2)
	rig.Must(t, errors.Join(err, r.Kubelet.StartContainer("job")))
	r.Await("the pod's Event", func() (told bool) {
		r.API.With(func(o *apiserver.Objects) {
			for _, e := range o.Events {
				told = told || e.InvolvedObject.Name == "job" && strings.Contains(e.Message, "lacks 1 of the adapters that it asked for from rdma/ib")
			}
		})
		return told
	})
}

func TestNodeConditionAndEventsFollowTheNode(t *testing.T) {
	r := newWithState(t, 3)
	r.Options.ReportToNode = true
	r.SetState("mlx5_2", 1, fakehost.Down) // it has never had a cable
	health := `"health": {"gracePeriodSeconds": 0}`
	r.Configure(simnode.Entry("ib", 1, health), simnode.Entry("twin", 1, health), `{"resourceName": "roce", "rdmaHcaMax": 1, "selectors": {"linkTypes": "ether"}}`)
	r.API.Answer(http.StatusInternalServerError)
	r.Start()
	r.AwaitSlots("ib", 1, 1)
	r.AwaitLog("cannot report to the Node")
	r.API.Answer(http.StatusOK)
	awaitReport(r, "True RDMAIsHealthy: adapters in each pool: rdma/ib: 3, rdma/twin: 3, rdma/roce: 0")

	r.SetState("mlx5_0", 1, fakehost.Down)
	awaitReport(r, "False LinkDown: mlx5_0 port 1 is DOWN", "LinkDown")
	restart(r)
	r.SetState("mlx5_0", 1, fakehost.Active)
	awaitReport(r, "True", "LinkDown", "LinkDownResolved")
	r.Write(r.ConfigFile, "{")
	awaitReport(r, "False ConfigRefused", "LinkDown", "LinkDownResolved", "ConfigRefused")
	if healthy := r.API.Condition(report.Healthy); !strings.HasPrefix(healthy, "True") {
		t.Error("after a typo RDMAHealthy is", healthy)
	}
	r.Stop()
	awaitReport(r, "Unknown PluginStopped", "LinkDown", "LinkDownResolved", "ConfigRefused")
}

func TestAPoolForAnAPIThatTheBinaryLacksIsAProblem(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 1, `"apis": "dra"`))
	r.StartWithMetrics()
	awaitReport(r, "False DRANotAvailable: rdma/ib: its key apis has only", "DRANotAvailable")
	r.AwaitSeries(`pool_problem{cause="no_dra",resource="rdma/ib"} 1`)
}

func TestADRABinaryWithNoPoolForDRAIsNotReady(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2).WithDRA()
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 1, ""))
	r.Start()
	awaitReport(r, "False ConfigFault: no pool of the config is for DRA", "ConfigFault")
	r.AwaitReadiness(`add "apis": ["dra"]`)
	r.AwaitSlots("ib", 1, 1)
	r.AwaitDevices()
}

func TestAPodHearsOfItsOwnAdapterAlone(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2)
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 1, `"allocationMode": "perDevice"`))
	r.Start()
	r.AwaitSlots("ib", 2, 2)
	for _, pod := range []string{"suffers", "unharmed"} {
		_, err := r.Kubelet.Admit(pod, "rdma/ib", 1)
		rig.Must(t, err)
	}
	r.SetPCIe("mlx5_0", "32.0 GT/s PCIe", 4)
	r.MakeFile("event")
	awaitReport(r, "False PCIeLinkSlow: mlx5_0 runs at PCIe x4 of x16", "PCIeLinkSlow", "PCIeLinkSlow")
	r.API.With(func(o *apiserver.Objects) {
		const want = "mlx5_0 runs at PCIe x4 of x16, and carries 126 of 400 Gb/s. This is a fault of the node."
		for _, e := range o.Events {
			isForThePod := string(e.InvolvedObject.UID) == fakekubelet.PodUID("suffers") && e.Message == want
			if e.InvolvedObject.Kind != "Node" && !isForThePod {
				t.Errorf("got %+v", e)
			}
		}
	})
}

func TestIdleConnectionsAreLimitedAndLockNobodyOut(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("ib", 1, ""))
	r.StartWithMetrics()
	var idle []net.Conn
	for range 100 {
		conn, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", r.Options.HTTPAddress)
		rig.Must(t, err)
		defer conn.Close()
		idle = append(idle, conn)
		_, err = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
		rig.Must(t, err)
		_, err = conn.Read(make([]byte, 1))
		rig.Must(t, err)
	}
	for _, conn := range idle[:50] {
		rig.Must(t, conn.SetDeadline(time.Now().Add(time.Minute))) // well within the idle timeout
		_, err := io.ReadAll(conn)
		rig.Must(t, err)
	}
	r.AwaitSeries("build_info")
	rig.Must(t, metrics.Probe(t.Context(), r.Options.ProbeSocket, "/healthz"))
}

func TestAfterASwapOfNamesTheHarmedPodHearsAndTheOtherDoesNot(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2)
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 1, strict))
	r.Start()
	r.AwaitSlots("ib", 2, 2)
	for _, pod := range []string{"harmed", "unharmed"} { // they get mlx5_0 and mlx5_1
		_, err := r.Kubelet.Admit(pod, "rdma/ib", 1)
		rig.Must(t, err)
	}
	r.Rename("mlx5_0", "spare")
	r.Rename("mlx5_1", "mlx5_0")
	r.Rename("spare", "mlx5_1")
	r.SetState("mlx5_1", 1, fakehost.Down)
	var events []string
	r.Await("an Event on a pod", func() bool {
		r.API.With(func(o *apiserver.Objects) {
			events = nil
			for _, e := range o.Events {
				if e.InvolvedObject.Kind == "Pod" {
					events = append(events, e.InvolvedObject.Name+": "+e.Message)
				}
			}
		})
		return slices.Contains(events, "harmed: mlx5_1 port 1 is DOWN. This is a fault of the node.")
	})
	if slices.ContainsFunc(events, func(e string) bool { return strings.HasPrefix(e, "unharmed") }) {
		t.Error("the Events are", events)
	}
}

func TestAnInstanceThatStopsBesideAnotherLeavesTheConditions(t *testing.T) {
	u := newUpgrade(t, config.DevicePlugin)
	u.new.Options.ReportToNode = false // so that only the old instance can change them
	u.new.Start()
	u.old.AwaitLog("a newer instance has taken over")
	u.old.Stop()

	// The next instance is the newer one, and so is active. It stops while the other still runs.
	u.old.Start()
	u.new.AwaitLog("a newer instance has taken over")
	u.old.Remove("mlx5_1")
	awaitReport(u.old, "False AdapterLost", "AdapterLost")
	u.old.Stop()
	if got := conditionOf(u.old); !strings.HasPrefix(got, "False AdapterLost") {
		t.Error("the condition has become", got)
	}
}

func TestAShortDropReachesThePodAndNoCondition(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 1, `"health": {"gracePeriodSeconds": 3600}`))
	r.Start()
	r.AwaitSlots("ib", 1, 1)
	_, err := r.Kubelet.Admit("job", "rdma/ib", 1)
	rig.Must(t, err)
	r.SetState("mlx5_0", 1, fakehost.Down)
	awaitReport(r, "True", "LinkDown") // the Node would have an Event of its own
	r.SetState("mlx5_0", 1, fakehost.Active)
	awaitReport(r, "True", "LinkDown", "LinkDownResolved")
}
