package inventory

import (
	"bytes"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestTheModelHasWhatTheFirmwareTells(t *testing.T) {
	for _, c := range []struct{ vendor, product, want string }{
		{vendor: "Acme", product: "R1", want: "Acme R1"},
		{product: "R1", want: "R1"},
		{},
	} {
		h := newHost(t)
		h.SetModel(c.vendor, c.product)
		expectEqual(t, "the model", scan(t, h.Root).Model, c.want)
	}
	expectEqual(t, "the model of a host without DMI", scan(t, newHost(t).Root).Model, "")
}

func TestASnapshotKeepsWhatOnlyAReportNeedsAndNoSerialNumber(t *testing.T) {
	h := newHost(t, fakehost.GPUNode(1)...)
	h.SetModel("Acme", "R1")
	h.Write("/rdma-snapshot.json", `{"version": 1, "ipoibSubnets": {"ib0": ["203.0.113.0/24"]}}`)

	_, archive, host := replay(t, h)
	d := host.Devices[0]
	expectEqual(t, "the model", host.Model, "Acme R1")
	expectEqual(t, "the firmware", d.Firmware, "28.43.1014")
	expectEqual(t, "the P_Key", d.Ports[0].PKey, "0xffff")
	expectEqual(t, "the MTU", d.Netdevs[0].MTU, 4092)
	expectEqual(t, "the subnets", d.Netdevs[0].IPoIBAddresses, prefixes("203.0.113.0/24"))
	expectEqual(t, "whether the address is hidden", d.Netdevs[0].IsRecorded, true)
	if bytes.Contains(archive, []byte("SERIAL")) {
		t.Error("the snapshot has the serial number")
	}
}
