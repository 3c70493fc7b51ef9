package daemon

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

const strict = `"allocationMode": "perDevice", "health": {"gracePeriodSeconds": 0}`

func TestStuckAdapterCountsAsDownAndHoldsNothingUp(t *testing.T) {
	for _, when := range []string{"at start", "while serving"} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 3)
			r.configure(entry("ib", 1, strict))
			state := r.Dir("mlx5_0") + "/ports/1/state"
			if when == "while serving" {
				r.start()
				r.awaitSlots("ib", 3, 3)
			}
			release := r.Hang(state)
			defer release()
			if when == "at start" {
				r.start()
			}
			r.awaitSlots("ib", 2, 3)

			r.Remove("mlx5_1")
			r.awaitSlots("ib", 1, 3)
			if _, err := r.kubelet.Allocate("rdma/ib", "0000:14:00.0-0"); err == nil {
				t.Error("a removed device was handed out")
			}
			r.SetState("mlx5_2", 1, fakehost.Down)
			r.awaitSlots("ib", 0, 3)
			if open := descriptorsOf(r.Path(state)); open != 2 { // one is the test's
				t.Errorf("the stuck file is open %d times, want 2", open)
			}
			release()
			r.awaitSlots("ib", 1, 3)
			r.expectLogged("mlx5_0 does not answer", 1)
			r.expectLogged("mlx5_0 answers again", 1)
		})
	}
}

func descriptorsOf(path string) (n int) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); target == path {
			n++
		}
	}
	return n
}

func TestConfigAndCDIFolderNeedNoScan(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.options.UseCDI = true
	r.logAll()
	r.configure(entry("ib", 1, ""))
	r.start()
	r.awaitSlots("ib", 1, 1)
	r.configure(entry("ib", 2, ""))
	r.awaitSlots("ib", 2, 2)
	must(t, syscall.Mkfifo(r.Path("/var/run/cdi/pipe.json"), 0o644))
	const spec = "/var/run/cdi/k8s-rdma-shared-dp-net-rdma.json"
	r.Delete(spec)
	r.await("the spec", func() bool { _, err := os.Stat(r.Path(spec)); return err == nil })
	r.expectLogged("msg=scanned", 1)
}

func TestConfigThatBecomesAPipeIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	r.configure(entry("ib", 1, strict))
	r.start()
	r.awaitSlots("ib", 2, 2)
	r.Delete("/config/config.json")
	release := r.Hang("/config/config.json")
	defer release()
	r.awaitLog("is a pipe or a device")
	r.Remove("mlx5_0")
	r.awaitSlots("ib", 1, 2)
}

func TestFlapIsSummarisedAndCountsAsDown(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.logAll()
	r.configure(entry("ib", 1, `"health": {"gracePeriodSeconds": 0}`), entry("limited", 1, `"health": {"gracePeriodSeconds": 999, "maxFlaps": 5}`))
	r.start()
	for i := range 20 {
		r.awaitSlots("ib", 1-i%2, 1)
		r.SetState("mlx5_0", 1, []string{fakehost.Down, fakehost.Active}[i%2])
		r.MakeFile(strings.Repeat("e", i+1)) // in place of a link event
	}
	r.awaitSlots("ib", 1, 1)
	r.awaitSlots("limited", 0, 1)
	r.expectLogged("mlx5_0 port 1 is DOWN", 2)
	r.expectLogged("mlx5_0 port 1 keeps changing", 1)
	r.expectLogged("mlx5_0 port 1 is flapping", 1)
}

func TestIdleConnectionsAreLimitedAndLockNobodyOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.options.ProbeSocket = r.Path("p")
	r.configure(entry("ib", 1, ""))
	r.startWithMetrics()
	var idle []net.Conn
	for range 100 {
		conn, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", r.options.HTTPAddress)
		must(t, err)
		defer conn.Close()
		idle = append(idle, conn)
		_, err = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
		must(t, err)
		_, err = conn.Read(make([]byte, 1))
		must(t, err)
	}
	for _, conn := range idle[:50] {
		must(t, conn.SetDeadline(time.Now().Add(time.Minute))) // well within the idle timeout
		_, err := io.ReadAll(conn)
		must(t, err)
	}
	r.awaitSeries("build_info")
	must(t, metrics.Probe(t.Context(), r.options.ProbeSocket, "/healthz"))
}

func TestDevicesWithNamesThatCannotBeListedAreWithheld(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4)
	for from, to := range map[string]string{"mlx5_1": "a\xff", "mlx5_2": "a\xfe", "mlx5_3": "a,b"} {
		r.Rename(from, to)
	}
	r.configure(entry("ib", 1, `"deviceFiles": "uverbs"`))
	r.startWithMetrics()
	r.awaitGrant("mlx5_0 uverbs0")
	for _, name := range []string{`a\\xff`, `a\\xfe`, "a,b"} {
		r.awaitSeries(`device_problem{cause="withheld",device="` + name + `"`)
	}
	r.expectLogged("its name has a comma", 1)
	r.expectLogged("its name is not valid UTF-8", 1)
}

func TestZeroOptionsWorkAndBadOnesAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.configure(entry("ib", 1, ""))
	source := config.Source{Path: r.options.Config.Path}
	for want, options := range map[string]Options{"use auto": {Route: "fast"}, "--node-name": {ReportToNode: true}} {
		options.Config, options.HostRoot = source, r.Root
		if err := Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	r.options = Options{Config: source, HostRoot: r.Root}
	r.start()
	r.awaitSlots("ib", 1, 1)
}

func TestSystemdIsToldOnceTheSocketsWaitForKubelet(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.kubelet.Stop()
	must(t, os.MkdirAll(r.kubelet.Registry(), 0o755))
	r.options.NotifySocket = fmt.Sprint("@rdma-test-", os.Getpid())
	systemd, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: r.options.NotifySocket})
	must(t, err)
	defer systemd.Close()
	r.configure(entry("a", 1, ""), entry("b", 1, ""))
	r.start()
	must(t, systemd.SetDeadline(time.Now().Add(time.Minute)))
	message := make([]byte, 99)
	n, err := systemd.Read(message)
	if sockets, _ := os.ReadDir(r.kubelet.Registry()); string(message[:n]) != "READY=1" || len(sockets) != 2 {
		t.Errorf("got %q with %d sockets: %v", message[:n], len(sockets), err)
	}
}
