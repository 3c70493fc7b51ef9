//go:build e2e

package fabric

import (
	"fmt"
	"testing"
)

// The range has 16 addresses, and both nodes give them out.
func TestTwelvePodsAtOnceOnTwoNodesShareAPodRange(t *testing.T) {
	f := fabric{
		networks: "[{hostSubnet: 192.168.20.0/23, podRange: 0.0.0.16/28}]", inTask: ":range:",
		addressOn: func(_ node, rail int) string { return fmt.Sprintf(`192\.168\.2%d\.(1[6-9]|2\d|3[01])\b`, rail) },
	}
	f.install(t, thisChart)
	var pods []pod
	for i := range 6 {
		pods = append(pods, f.startPod(t, fmt.Sprint("left", i), nodeA, ""), f.startPod(t, fmt.Sprint("right", i), nodeB, ""))
	}
	for _, p := range pods {
		p.awaitRunning(t, 0)
	}
	owners := map[string]string{}
	for _, p := range pods {
		for rail := range 2 {
			address := p.ownGID(t, rail).address
			if owners[address] != "" {
				t.Errorf("both %s and %s have %s", owners[address], p.name, address)
			}
			owners[address] = p.name
		}
	}
	t.Log(owners)
	expectData(t, withRDMACM, pods[0].on(1), pods[1].on(1))
}
