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

// A vpd is what matters of a function's vital product data.
type vpd struct{ marked, unread bool }

// mayBeBridge spares the other devices a read of their VPD, which is slow.
func mayBeBridge(d rdma.Device) bool {
	const mellanox = "15b3"
	return d.Kind == rdma.PF && d.PCI.Vendor == mellanox && slices.ContainsFunc(d.Ports, func(p rdma.Port) bool { return p.LinkLayer == rdma.InfiniBand })
}

// addVPD looks at every function of the card, since only some may have the mark.
func (t tree) addVPD(d *rdma.Device, parent string, known *memo[vpd]) {
	function := functionOf(parent)
	for _, dir := range append([]string{function}, t.siblings(function)...) {
		if t.target(dir+"/physfn") != "" {
			continue
		}
		v := known.get(dir, func() (vpd, bool) { return t.readVPD(dir) })
		if v.marked {
			d.Kind = rdma.Management
			d.VPDUnread = false
			return
		}
		d.VPDUnread = d.VPDUnread || v.unread
	}
}

// readVPD gives an archive the mark alone, since the file also holds a serial number.
func (t tree) readVPD(function string) (v vpd, keep bool) {
	const maxSize = 32 << 10 // by the PCI specification
	var data []byte
	f, err := os.Open(t.root + function + "/vpd")
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, maxSize))
	}
	if bytes.Contains(data, []byte(bridgeMark)) {
		t.visited(function+"/vpd", bridgeMark+"\n")
		return vpd{marked: true}, true
	}
	return vpd{unread: err != nil && !errors.Is(err, fs.ErrNotExist)}, err == nil
}
