package daemon_test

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

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

const strict = `"allocationMode": "perDevice", "health": {"gracePeriodSeconds": 0}`

func TestStuckAdapterCountsAsDownAndHoldsNothingUp(t *testing.T) {
	for _, when := range []string{"at start", "while serving"} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			r := simnode.New(t, 3)
			r.Configure(simnode.Entry("ib", 1, strict))
			state := r.Dir("mlx5_0") + "/ports/1/state"
			if when == "while serving" {
				r.Start()
				r.AwaitSlots("ib", 3, 3)
			}
			release := r.Hang(state)
			defer release()
			if when == "at start" {
				r.Start()
			}
			r.AwaitSlots("ib", 2, 3)

			r.Remove("mlx5_1")
			r.AwaitSlots("ib", 1, 3)
			if _, err := r.Kubelet.Allocate("rdma/ib", "0000:14:00.0-0"); err == nil {
				t.Error("a removed device was handed out")
			}
			r.SetState("mlx5_2", 1, fakehost.Down)
			r.AwaitSlots("ib", 0, 3)
			if open := descriptorsOf(r.Path(state)); open != 2 { // one is the test's
				t.Errorf("the stuck file is open %d times, want 2", open)
			}
			r.ExpectLogged("mlx5_0 does not answer", 1)
			release()
			r.AwaitSlots("ib", 1, 3)
			r.ExpectLogged("mlx5_0 answers again", 1)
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
	r := simnode.New(t, 1)
	r.Options.UseCDI = true
	r.LogAll()
	r.Configure(simnode.Entry("ib", 1, ""))
	r.Start()
	r.AwaitSlots("ib", 1, 1)
	r.Configure(simnode.Entry("ib", 2, ""))
	r.AwaitSlots("ib", 2, 2)
	rig.Must(t, syscall.Mkfifo(r.Path("/var/run/cdi/pipe.json"), 0o644))
	const spec = "/var/run/cdi/nvidia.com-k8s-rdma-shared-dp.json"
	r.Delete(spec)
	r.Await("the spec", func() bool { _, err := os.Stat(r.Path(spec)); return err == nil })
	r.ExpectLogged("msg=scanned", 1)
}

func TestConfigThatBecomesAPipeIsRefused(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2)
	r.Configure(simnode.Entry("ib", 1, strict))
	r.Start()
	r.AwaitSlots("ib", 2, 2)
	r.Delete(r.ConfigFile)
	release := r.Hang(r.ConfigFile)
	defer release()
	r.AwaitLog("is a pipe or a device")
	r.Remove("mlx5_0")
	r.AwaitSlots("ib", 1, 2)
}

func TestFlapIsSummarisedAndCountsAsDown(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.LogAll()
	r.Configure(simnode.Entry("ib", 1, `"health": {"gracePeriodSeconds": 0}`), simnode.Entry("limited", 1, `"health": {"gracePeriodSeconds": 999, "maxFlaps": 5}`))
	r.Start()
	for i := range 20 {
		r.AwaitSlots("ib", 1-i%2, 1)
		r.SetState("mlx5_0", 1, []string{fakehost.Down, fakehost.Active}[i%2])
		r.MakeFile(strings.Repeat("e", i+1)) // in place of a link event
	}
	r.AwaitSlots("ib", 1, 1)
	r.AwaitSlots("limited", 0, 1)
	r.ExpectLogged("mlx5_0 port 1 is DOWN", 2)
	r.ExpectLogged("mlx5_0 port 1 keeps changing", 1)
	r.ExpectLogged("mlx5_0 port 1 is flapping", 1)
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

func TestDevicesWithNamesThatCannotBeListedAreWithheld(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 4)
	for from, to := range map[string]string{"mlx5_1": "a\xff", "mlx5_2": "a\xfe", "mlx5_3": "a,b"} {
		r.Rename(from, to)
	}
	r.Configure(simnode.Entry("ib", 1, `"deviceFiles": "uverbs"`))
	r.StartWithMetrics()
	r.AwaitGrant("mlx5_0 uverbs0")
	for _, name := range []string{`a\\xff`, `a\\xfe`, "a,b"} {
		r.AwaitSeries(`device_problem{cause="withheld",device="` + name + `"`)
	}
	r.ExpectLogged("its name has a comma", 1)
	r.ExpectLogged("its name is not valid UTF-8", 1)
}

func TestSystemdIsToldOnceTheSocketsWaitForKubelet(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Kubelet.Stop()
	rig.Must(t, os.MkdirAll(r.Kubelet.Registry(), 0o755))
	r.Options.NotifySocket = fmt.Sprint("@rdma-test-", os.Getpid())
	systemd, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: r.Options.NotifySocket})
	rig.Must(t, err)
	defer systemd.Close()
	r.Configure(simnode.Entry("a", 1, ""), simnode.Entry("b", 1, ""))
	r.Start()
	rig.Must(t, systemd.SetDeadline(time.Now().Add(time.Minute)))
	message := make([]byte, 99)
	n, err := systemd.Read(message)
	if sockets, _ := os.ReadDir(r.Kubelet.Registry()); string(message[:n]) != "READY=1" || len(sockets) != 2 {
		t.Errorf("got %q with %d sockets: %v", message[:n], len(sockets), err)
	}
}
