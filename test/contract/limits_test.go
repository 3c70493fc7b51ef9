package contract

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// Each input is past a limit, or at its worst below one. The program has a cap on its memory and on its CPU time.
func TestNoInputTakesUnboundedMemoryOrTime(t *testing.T) {
	const pool = `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 5, "devices": "ib0", "numaHints": true%s}]}`
	huge := func(path string) func(*fakehost.Host) {
		return func(h *fakehost.Host) {
			h.Write(path, "")
			rig.Must(t, os.Truncate(h.Path(path), 4<<30))
		}
	}
	input := func(text string) func(*fakehost.Host) { return func(h *fakehost.Host) { h.Write("/input", text) } }
	aliases := "a0: &a0 [x]\n"
	for i := range 20 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	const manifest, serve = "validate --manifest input", "--config-file config.json --host-root . --state-dir /state --use-cdi"
	for name, c := range map[string]struct {
		spoil      func(*fakehost.Host)
		args, want string
	}{
		"a huge config":      {huge("/input"), "validate input", "limit of 1 MiB"},
		"many pools":         {input(`{"configList ": [` + strings.Repeat("{},", 340_000) + "]}"), "validate input", "limit of 256 pools"},
		"huge manifests":     {huge("/input"), manifest, "limit of 32 MiB"},
		"a huge document":    {input("[" + strings.Repeat("a,", 3<<20) + "]"), manifest, "limit of 4 MiB"},
		"a long flow list":   {input("a: [" + strings.Repeat("a,", 2<<20-8) + "]"), manifest, "has no ConfigMap"},
		"a recursive alias":  {input("&a {kind: List, items: [*a]}"), manifest, "contains itself"},
		"nested aliases":     {input(aliases), manifest, "its YAML aliases make it larger than the limit"},
		"nested lists":       {input(strings.Repeat(`{"kind": "List", "items": [`, 4000) + strings.Repeat("]}", 4000)), manifest, "limit of 4"},
		"a List on one line": {input("{kind: List, items: [" + strings.Repeat(`{kind: ConfigMap, data: {config.json: '{"configList": [], "a": 1}'}},`, 8000) + "]}"), manifest, "is valid"},
		"a huge snapshot":    {func(h *fakehost.Host) { writeBomb(t, h.Path("/input")) }, "explain --host-root input", "limit of 16 MiB"},
		"huge netlink facts": {huge("/rdma-snapshot.json"), "explain --host-root .", "limit of 16 MiB"},
		"a huge state":       {huge("/state/state.json"), serve, "limit of 64 MiB"},
		"a huge checkpoint":  {huge("/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"), serve, "limit of 128 MiB"},
		"a huge CDI spec":    {huge("/var/run/cdi/other.json"), serve, "pool offers slots"},
		"a pipe as a CDI spec": {func(h *fakehost.Host) {
			h.Mkdir("/var/run/cdi")
			rig.Must(t, unix.Mkfifo(h.Path("/var/run/cdi/other.json"), 0o644))
		}, serve, "pool offers slots"},
		"a huge variable": {func(h *fakehost.Host) {
			h.Add(fakehost.GPUNode(40)[1:]...)
			h.Write("/config.json", strings.Replace(fmt.Sprintf(pool, `, "env": {"A": "`+strings.Repeat("{ports}", 500)+`"}`), "ib0", "ib*", 1))
		}, serve, "limit of 128 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			h := fakehost.New(t.TempDir())
			h.Add(fakehost.GPUNode(1)...)
			h.Write("/config.json", fmt.Sprintf(pool, ""))
			c.spoil(h)
			p := rig.Start("sh", "-c", `cd "$1" && ulimit -d 1000000 && ulimit -t 30 && exec "$2" `+c.args, "-", h.Root, binary(t, plain))
			defer func() { _ = p.Stop(syscall.SIGKILL) }()
			rig.Eventually(t, func() error {
				if p.Log.Count(c.want) == 0 {
					return fmt.Errorf("want %q in %.2000s", c.want, p.Log)
				}
				return nil
			})
		})
	}
}

// writeBomb writes the start of an archive whose first file has 4 GiB.
func writeBomb(t *testing.T, path string) {
	t.Helper()
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	err := tar.NewWriter(compressor).WriteHeader(&tar.Header{Name: "file", Size: 4 << 30})
	rig.Must(t, errors.Join(err, compressor.Close()))
	rig.Must(t, os.WriteFile(path, data.Bytes(), 0o644))
}
