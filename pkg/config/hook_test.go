package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestMemlockTakesSizesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]uint64{
		`"64Gi"`: 64 << 30, `" 64 GiB"`: 64 << 30, `"1.5gi"`: 3 << 29, `"2G"`: 2e9, `"512Mi"`: 512 << 20, `"Unlimited"`: Unlimited,
		`65536`: 0, `"-1"`: 0, `"0Gi"`: 0, `"999999999999Ti"`: 0, `["1Gi"]`: 0, `true`: 0,
	} {
		c, problems := parse(one(`"memlock": ` + text))
		if want == 0 && !strings.Contains(fmt.Sprint(problems), "write a size with its unit") || want > 0 && (len(problems) > 0 || c.Pools[0].Memlock != want) {
			t.Errorf("%s gives %+v, %v", text, c.Pools, problems)
		}
	}
}

func TestNetworksCannotGiveOutAnAddressTwiceOrRunOut(t *testing.T) {
	entry := func(name string, slots int, host, pod string) string {
		return fmt.Sprintf(`{"resourceName": %q, "rdmaHcaMax": %d, "devices": "eth0", "networks": {"hostSubnet": %q, "podSubnet": %q}},`, name, slots, host, pod)
	}
	const host, pod = "192.168.20.0/24", "10.20.0.0/16"
	first := entry("a", 200, host, pod)
	for entries, want := range map[string]string{
		first + entry("b", 56, host, pod):                                              "",
		first + entry("b", 200, "192.168.21.0/24", "10.21.0.0/16"):                     "",
		first + entry("b", 57, host, pod):                                              "has 256 addresses for each adapter of 192.168.20.0/24, and its pools have 257 slots",
		first + entry("b", 1, "192.168.21.0/24", pod):                                  "overlaps",
		first + entry("b", 1, host, "10.21.0.0/16"):                                    "overlaps",
		first + entry("b", 1, "10.20.3.0/24", "10.21.0.0/16"):                          "overlaps",
		entry("a", 1, host, "10.20.0.0/25"):                                            "has 0 addresses",
		entry("a", 1, host, "192.168.0.0/16"):                                          "it overlaps hostSubnet",
		entry("a", 1, "192.168.20.7/24", pod):                                          "write its subnet, such as 192.168.20.0/24",
		entry("a", 1, "192.168.20.0/31", pod):                                          "routed fabric",
		entry("a", 1, "fd00::/64", pod):                                                "write an IPv4 subnet",
		strings.Replace(first, "podSubnet", "podSubnets", 1):                           "podSubnet",
		strings.Replace(first, `, "podSubnet": "`+pod+`"`, "", 1):                      "has no podSubnet",
		strings.Replace(first, `"eth0"`, `"eth0", "apis": ["dra", "devicePlugin"]`, 1): "400 slots",
	} {
		if _, problems := parse(`{"configList": [` + entries + `]}`); (want == "") != (len(problems) == 0) || !strings.Contains(fmt.Sprint(problems), want) {
			t.Errorf("%s gives %v, want %q", entries, problems, want)
		}
	}
}
