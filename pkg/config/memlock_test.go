package config

import "testing"

func TestMemlockTakesSizesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]uint64{
		"64Gi":      64 << 30,
		"64 GiB":    64 << 30,
		"64gb":      64e9,
		"2G":        2e9,
		"1.5g":      1.5e9,
		"1.5gi":     3 << 29,
		"512m":      512e6, // to Kubernetes this is half a byte
		"512Mi":     512 << 20,
		"64K":       64e3,
		"64ki":      64 << 10,
		"1T":        1e12,
		"1Ti":       1 << 40,
		"0.1Gi":     107_374_182, // rounded down
		"0.001k":    1,
		"Unlimited": Unlimited,
		"infinity":  Unlimited,
	} {
		if got := poolWith(t, `"memlock": "`+text+`"`).Memlock; got != want {
			t.Errorf("%q gives %d, want %d", text, got, want)
		}
	}
}

func TestMemlockWithoutAClearSizeIsAFault(t *testing.T) {
	for _, value := range []string{
		`65536`, `"65536"`, `"64b"`, `"1e9"`, `"1Pi"`, `"-1"`, `"+1Gi"`, `".5Gi"`,
		`"0Gi"`, `"0.0001k"`, `"8388608Ti"`, `"999999999999Ti"`, `["1Gi"]`, `true`,
	} {
		expectFault(t, onePool(`"memlock": `+value), "write a size with its unit")
	}
}
