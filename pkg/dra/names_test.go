package dra

import (
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
)

func TestTheAttributeOfAResourceFitsTheAPI(t *testing.T) {
	expectEqual(t, resourceValue("rdma/ib"), "rdma/ib")
	if got := resourceValue(strings.Repeat("p", 244) + "/a"); len(got) > resourceapi.DeviceAttributeMaxValueLength {
		t.Errorf("a long resource has the attribute %s", got)
	}
}
