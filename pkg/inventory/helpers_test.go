package inventory

import (
	"fmt"
	"net/netip"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// newHost returns a simulated host with the adapters.
func newHost(t *testing.T, adapters ...fakehost.Adapter) *fakehost.Host {
	t.Helper()
	h := fakehost.New(t.TempDir())
	h.Add(adapters...)
	return h
}

func scan(t *testing.T, root string) rdma.Host {
	t.Helper()
	host, err := Scan(root, nil)
	rig.Must(t, err)
	return host
}

// rescan scans with the patience of a running plugin.
func rescan(t *testing.T, s *scanner) rdma.Host {
	t.Helper()
	s.scan(t.Context(), usualPatience)
	return hostOf(t, s)
}

func hostOf(t *testing.T, s *scanner) rdma.Host {
	t.Helper()
	host, _, err := s.host()
	rig.Must(t, err)
	return host
}

// functionDir returns the folder of a device's PCI function.
func functionDir(h *fakehost.Host, device string) string { return path.Dir(path.Dir(h.Dir(device))) }

func expectEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// expectError wants an error that contains the text, or no error if the text is empty.
func expectError(t *testing.T, err error, want string) {
	t.Helper()
	switch {
	case want == "" && err != nil:
		t.Errorf("got the error %q, want none", err)
	case want != "" && !strings.Contains(fmt.Sprint(err), want):
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func prefixes(texts ...string) []netip.Prefix {
	var list []netip.Prefix
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

// takeSignal reports whether the signal was notified, and clears it.
func takeSignal(signal wake.Signal) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// A deviceView holds the facts of a device that differ between the [shapes].
type deviceView struct {
	Name, Key string
	Kind      rdma.Kind
	// ID is vendor:device.
	ID, Driver string
	NUMANode   int
	PFNames    []string
	Ports      []portView
	Netdevs    []netdevView
	Files      []string
}

type portView struct {
	Layer rdma.LinkLayer
	State rdma.State
}

var (
	ibActive        = portView{Layer: rdma.InfiniBand, State: rdma.Active}
	ibDown          = portView{Layer: rdma.InfiniBand, State: rdma.Down}
	ibInit          = portView{Layer: rdma.InfiniBand, State: rdma.Init}
	ibUnknown       = portView{Layer: rdma.InfiniBand, State: rdma.Unknown}
	ethernetActive  = portView{Layer: rdma.Ethernet, State: rdma.Active}
	ethernetDown    = portView{Layer: rdma.Ethernet, State: rdma.Down}
	ethernetUnknown = portView{Layer: rdma.Ethernet, State: rdma.Unknown}
	noLayerActive   = portView{State: rdma.Active}
)

type netdevView struct {
	Name string
	Role rdma.Role
	Port int
}

func viewOf(d rdma.Device) deviceView {
	view := deviceView{
		Name: d.Name, Key: d.Key, Kind: d.Kind, Driver: d.PCI.Driver, NUMANode: d.NUMANode, PFNames: d.PFNames,
		ID:      strings.TrimSuffix(d.PCI.Vendor+":"+d.PCI.DeviceID, ":"),
		Netdevs: netdevViews(d.Netdevs),
	}
	for _, p := range d.Ports {
		view.Ports = append(view.Ports, portView{Layer: p.LinkLayer, State: p.State})
	}
	for _, f := range d.Files {
		view.Files = append(view.Files, strings.TrimPrefix(f.Path, "/dev/infiniband/"))
	}
	return view
}

func netdevViews(netdevs []rdma.Netdev) []netdevView {
	var views []netdevView
	for _, n := range netdevs {
		views = append(views, netdevView{Name: n.Name, Role: n.Role, Port: n.Port})
	}
	return views
}

// A spy counts the reads of a tree, and can make them block as stuck firmware does.
// Unlike a pipe, it lets the clock of a synctest bubble go on.
type spy struct {
	mu sync.Mutex
	// reads is keyed by the last element of a path.
	reads map[string]int
	// gates is keyed by a whole path.
	gates map[string]chan struct{}
}

func spiedTree(h *fakehost.Host) (tree, *spy) {
	s := &spy{reads: map[string]int{}, gates: map[string]chan struct{}{}}
	t := newTree(h.Root)
	t.visit = s.visit
	return t, s
}

func spiedScanner(h *fakehost.Host) (*scanner, *spy) {
	t, s := spiedTree(h)
	return newScanner(t, nil), s
}

func (s *spy) visit(file, _ string) {
	s.mu.Lock()
	s.reads[path.Base(file)]++
	gate := s.gates[file]
	s.mu.Unlock()
	if gate != nil {
		<-gate
	}
}

// count returns how often paths with that last element were read.
func (s *spy) count(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reads[name]
}

// block makes each read of a path block, until release is called or the test ends.
// release waits for the readers to go on, so block works only in a synctest bubble.
func (s *spy) block(t *testing.T, file string) (release func()) {
	t.Helper()
	gate := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gates[file] = gate
	open := sync.OnceFunc(func() { close(gate) })
	t.Cleanup(open)
	return func() {
		open()
		synctest.Wait()
	}
}
