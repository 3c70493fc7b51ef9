package inventory

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// bridgeMark is the field by which NVIDIA marks an NVSwitch management bridge.
const bridgeMark = "SMDL=SW_MNG"

// A vpd is what a scan needs from a function's vital product data (VPD).
type vpd struct {
	// marked tells that the data has the [bridgeMark].
	marked bool
	// unread tells that the data exists, and could not be read.
	unread bool
}

// mayBeBridge reports whether a device is of the kind that a management bridge looks like.
// Reading the VPD is slow, so a scan does it only for such a device.
func mayBeBridge(d rdma.Device) bool {
	const mellanox = "15b3"
	hasInfiniBand := slices.ContainsFunc(d.Ports, func(p rdma.Port) bool { return p.LinkLayer == rdma.InfiniBand })
	return d.Kind == rdma.PF && d.PCI.Vendor == mellanox && hasInfiniBand
}

// cardVPD combines the VPD of all PFs of a function's card, since only some of them may have the mark.
func (t tree) cardVPD(function string, known *memo[vpd]) vpd {
	unread := false
	for _, dir := range append([]string{function}, t.siblings(function)...) {
		if t.isVF(dir) {
			continue
		}
		v := known.get(dir, func() (vpd, bool) { return t.readVPD(dir) })
		if v.marked {
			return vpd{marked: true}
		}
		unread = unread || v.unread
	}
	return vpd{unread: unread}
}

// readVPD reads the VPD of one function. keep is false if a later read may give a better answer.
func (t tree) readVPD(function string) (v vpd, keep bool) {
	data, err := readVPDFile(t.root + function + "/vpd")
	switch {
	case bytes.Contains(data, []byte(bridgeMark)):
		// A snapshot gets only the mark, since the file also holds a serial number.
		t.visited(function+"/vpd", bridgeMark+"\n")
		return vpd{marked: true}, true
	case errors.Is(err, fs.ErrNotExist):
		return vpd{}, false
	case err != nil:
		return vpd{unread: true}, false
	}
	return vpd{}, true
}

// readVPDFile returns what it has read even after an error.
func readVPDFile(file string) ([]byte, error) {
	const maxSize = 32 << 10 // by the PCI specification
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxSize))
}
