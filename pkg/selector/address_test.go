package selector

import (
	"testing"
)

func TestAnAddressIsTakenAsLspciAndNvidiaSMIPrintIt(t *testing.T) {
	for value, want := range map[string]string{
		"0000:3b:00.0":              "0000:3b:00.0",
		"3B:00.0":                   "0000:3b:00.0",
		"00000000:3B:00.0":          "0000:3b:00.0",
		"10000:01:00.0":             "10000:01:00.0",
		"00010000:01:00.0":          "10000:01:00.0",
		"0000:3B:*":                 "0000:3b:*",
		"29:00.*":                   "0000:29:00.*",
		"29:*":                      "0000:29:*",
		"[12]9:00.0":                "0000:[12]9:00.0",
		"2*:00.0":                   "0000:2*:00.0",
		"00000000:29:*":             "0000:29:*",
		"0001:*":                    "0001:*",
		"*:00.0":                    "*:00.0",
		"00:01.0/29:00.0":           "0000:29:00.0",
		"0002:00:01.0/29:00.0":      "0002:29:00.0",
		"0002:00:01.0/0002:29:00.0": "0002:29:00.0",
	} {
		if got, err := PCIAddresses.Normalize(value); got != want || err != nil {
			t.Errorf("%q: got %q, %v, want %q", value, got, err, want)
		}
	}
}

func TestWhatIsNeitherAnAddressNorAGlobOfOneIsRefused(t *testing.T) {
	for _, value := range []string{"3b00", "0000:3b:00", "0000:3b:00.8", "mlx5_*", "0000:3b:*.*.*"} {
		if got, err := PCIAddresses.Normalize(value); got != "" || err == nil {
			t.Errorf("%q: got %q, %v", value, got, err)
		}
	}
}
