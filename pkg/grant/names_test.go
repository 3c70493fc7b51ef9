package grant

import "testing"

func TestTheNamesOfDevicesNeverChange(t *testing.T) {
	for name, device := range map[string]Device{
		"k8s-rdma-shared-dp/rdma=rdma_ib":              {Resource: "rdma/ib"},
		"k8s-rdma-shared-dp/rdma=example.com_a_b":      {Resource: "example.com/a_b"},
		"k8s-rdma-shared-dp/rdma=rdma_ib:0000:3b:00.0": {Resource: "rdma/ib", Key: "0000:3b:00.0"},
	} {
		if got := device.Name(); got != name {
			t.Errorf("%+v has the name %s, want %s", device, got, name)
		}
		if got, ok := ParseDevice(name); !ok || got != device {
			t.Errorf("%s gives %+v", name, got)
		}
	}
	if got, ok := ParseDevice("nvidia.com/net-rdma=0000:3b:00.0"); ok {
		t.Errorf("another plugin's name gives %+v", got)
	}
}
