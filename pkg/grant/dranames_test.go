package grant

import (
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

func TestDRANamesNeverChange(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{got: DRADevice("0000:3b:00.0"), want: "0000-3b-00-0"},
		{got: DRADevice("0000:3b:00.0-sf88"), want: "0000-3b-00-0-sf88"},
		{got: DRADevice("rxe-eth0"), want: "rxe-eth0-94ce4bf4"},
		{got: DRAClass("rdma/ib"), want: "rdma-ib"},
		{got: DRAClass("example.com/A_b"), want: "example-com-a-b-29340de3"},
		{got: DRAPool("worker", "rdma/ib"), want: "worker/rdma-ib"},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}

func TestDRANamesFitTheAPIAndDoNotCollide(t *testing.T) {
	longPrefix, longNode := strings.Repeat("p", 244), strings.Repeat("n", 253)
	seen := map[string]bool{}
	for _, resource := range []string{"a/b-c", "a-b/c", "a.b/c", "a/B-c", "a/b_c", longPrefix + "/a", longPrefix + "/b"} {
		name := DRAClass(resource)
		if seen[name] || len(content.IsDNS1123Label(name)) > 0 {
			t.Errorf("%s has the class %s", resource, name)
		}
		seen[name] = true
		if got := DRAPool(longNode, resource); len(got) > resourceapi.PoolNameMaxLength {
			t.Errorf("%s has the pool %s", resource, got)
		}
	}
}
