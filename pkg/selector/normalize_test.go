package selector

import (
	"strings"
	"testing"
)

func TestNormalizeTakesValuesAsToolsPrintThem(t *testing.T) {
	longestName := strings.Repeat("x", 127)
	for _, c := range []struct {
		key         Key
		value, want string
	}{
		{key: Vendors, value: " 0x15B3 ", want: "15b3"},
		{key: DeviceIDs, value: "101D", want: "101d"},
		{key: LinkTypes, value: "IB", want: "infiniband"},
		{key: LinkTypes, value: "InfiniBand", want: "infiniband"},
		{key: LinkTypes, value: "RoCE", want: "ether"},
		{key: LinkTypes, value: "Ethernet", want: "ether"},
		{key: LinkTypes, value: "eth", want: "ether"},
		{key: NUMANodes, value: "01", want: "1"},
		{key: NUMANodes, value: "0", want: "0"},
		{key: Kinds, value: "VF", want: "vf"},
		{key: RDMADevices, value: "mlx5_0", want: "mlx5_0"},
		{key: IfNames, value: "ib[!8]", want: "ib[^8]"},
		{key: IfNames, value: "IB0", want: "IB0"},
		{key: IfNames, value: "eth0:1", want: "eth0:1"},
		{key: IfNames, value: longestName, want: longestName},
		{key: IfNames, value: longestName + "*", want: longestName + "*"},
	} {
		if got, err := c.key.Normalize(c.value); got != c.want || err != nil {
			t.Errorf("%s %q: got %q, %v, want %q", c.key, c.value, got, err, c.want)
		}
	}
}

func TestNormalizeSaysWhatToWriteForAValueThatCannotMatch(t *testing.T) {
	for _, c := range []struct {
		key              Key
		value, wantError string
	}{
		{key: Vendors, value: "", wantError: "it is empty"},
		{key: Vendors, value: "mellanox", wantError: "four hex digits"},
		{key: Vendors, value: "15b3:1021", wantError: "four hex digits"},
		{key: LinkTypes, value: "iwarp", wantError: `"infiniband" or "ether"`},
		{key: NUMANodes, value: "-1", wantError: "from 0 up"},
		{key: NUMANodes, value: "0.5", wantError: "from 0 up"},
		{key: Kinds, value: "physical", wantError: `write "pf"`},
		{key: RDMADevices, value: "mlx5_0:1", wantError: `leave the port out, and write "mlx5_0"`},
		{key: IfNames, value: "ib\u200b0", wantError: "invisible character"},
		{key: IfNames, value: "“ib0”", wantError: "quotes of its own"},
		{key: IfNames, value: "ib0,ib1", wantError: "each value in its own quotes"},
		{key: IfNames, value: "ib0\tib1", wantError: "no spaces"},
		{key: IfNames, value: "/sys/class/net/ib0", wantError: "without a path"},
		{key: IfNames, value: strings.Repeat("x", 128), wantError: "no name is that long"},
		{key: IfNames, value: "ib[0-", wantError: "not a valid glob"},
	} {
		got, err := c.key.Normalize(c.value)
		if got != "" || err == nil || !strings.Contains(err.Error(), c.wantError) {
			t.Errorf("%s %q: got %q, %v, want an error with %q", c.key, c.value, got, err, c.wantError)
		}
	}
}
