package simnode

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// Await ends the test unless the condition comes to hold.
func (n *Node) Await(what string, condition func() bool) {
	n.T.Helper()
	rig.Await(n.T, what, condition)
}

// AwaitSlots waits for kubelet's list of the pool rdma/NAME.
func (n *Node) AwaitSlots(name string, healthy, listed int) {
	n.T.Helper()
	n.Await(fmt.Sprintf("%d of %d slots of %s", healthy, listed, name), func() bool {
		state := n.Kubelet.State("rdma/" + name)
		return state.Live && len(state.Healthy()) == healthy && len(state.Devices) == listed
	})
}

// AwaitGrant waits until slot 0 of rdma/ib gives these devices and files.
func (n *Node) AwaitGrant(want string) {
	n.T.Helper()
	rig.Eventually(n.T, func() error {
		response, err := n.Kubelet.Allocate("rdma/ib", "0")
		got := response.GetEnvs()["RDMA_DEVICES_RDMA_IB"]
		for _, d := range response.GetDevices() {
			if d.GetContainerPath() == d.GetHostPath() && d.GetPermissions() == "rwm" {
				got += " " + path.Base(d.GetHostPath())
			}
		}
		if got != want {
			return errors.Join(fmt.Errorf("the grant is %q, want %q", got, want), err)
		}
		return nil
	})
}

// DRAPool returns the name of the DRA pool of rdma/NAME.
func DRAPool(name string) string { return apiserver.NodeName + "/rdma-" + name }

// AwaitDevices waits for the devices in the slices of rdma/ib.
func (n *Node) AwaitDevices(want ...string) {
	n.T.Helper()
	n.Await(fmt.Sprint("the devices ", want), func() bool { return slices.Equal(n.API.Devices(DRAPool("ib")), want) })
}

// AwaitReadiness takes a part of the complaint, or "" for ready.
func (d *Daemon) AwaitReadiness(complaint string) {
	d.T.Helper()
	rig.Eventually(d.T, func() error {
		err := metrics.Probe(d.T.Context(), d.Options.ProbeSocket, "/readyz")
		if complaint == "" {
			return err
		} else if !strings.Contains(fmt.Sprint(err), complaint) {
			return errors.Join(fmt.Errorf("readiness does not say %q", complaint), err)
		}
		return nil
	})
}

// AwaitLog waits for a text in the log.
func (d *Daemon) AwaitLog(text string) {
	d.T.Helper()
	d.Await("the log line "+text, func() bool { return d.Log.Count(text) > 0 })
}

// ExpectLogged waits for the lines first: the host changes in steps, and the slots may follow an earlier one.
func (d *Daemon) ExpectLogged(text string, times int) {
	d.T.Helper()
	d.Await("the log line "+text, func() bool { return d.Log.Count(text) >= times })
	if got := d.Log.Count(text); got != times {
		d.T.Errorf("%q was logged %d times, want %d", text, got, times)
	}
}

// StartWithMetrics starts the instance on a free port.
func (d *Daemon) StartWithMetrics() {
	d.T.Helper()
	d.Options.HTTPAddress = "127.0.0.1:0"
	d.Start()
	d.AwaitLog("address=127.0.0.1:")
	d.Options.HTTPAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(d.Log.String())
}

// Scrape returns "" while nothing answers.
func (d *Daemon) Scrape() string {
	request, err := http.NewRequestWithContext(d.T.Context(), http.MethodGet, "http://"+d.Options.HTTPAddress+"/metrics", nil)
	rig.Must(d.T, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// AwaitSeries takes the start of a line, without the prefix of all metrics.
func (d *Daemon) AwaitSeries(series string) {
	d.T.Helper()
	d.Await(series, func() bool { return strings.Contains(d.Scrape(), "\nrdma_device_plugin_"+series) })
}
