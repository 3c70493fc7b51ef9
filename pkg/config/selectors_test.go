package config

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

var selectorMistakes = []mistake{
	{
		file: pools(`{"resourceName": "ib", "rdmaHcaMax": 1}`),
		at:   "2:1", message: `pool "ib": there is no known selector`,
	},
	{
		file: onePool(`"selectors": {"vendors": ["15b3"]}`),
		at:   "1:68", message: `pool "ib": both devices and selectors are given`,
	},
	{
		file: cleanWith("15b3", "mlnx"),
		at:   "1:84", message: `pool "ib": vendors is "mlnx": write four hex digits`,
	},
	{
		file: cleanWith("15b3", `mlnx", "15b3`),
		at:   "1:84", message: `pool "ib": vendors has "mlnx", which matches nothing: write four hex digits`,
		isWarning: true,
	},
	{
		file: cleanWith(`"15b3"`, `["15b3"]`),
		at:   "1:84", message: `pool "ib": vendors is a list: write a list of strings`,
	},
	{
		file: onePool(`"exclude": {"rdmaDevices": "mlx5_0:1"}`),
		at:   "2:28", message: `pool "ib": rdmaDevices is "mlx5_0:1": leave the port out`,
		beyondSchema: true,
	},
	{
		file: onePool(`"exclude": {"ifNames": ["ib[0"]}`),
		at:   "2:25", message: `pool "ib": ifNames is "ib[0": it is not a valid glob`,
		beyondSchema: true,
	},
}

func TestAWrongSelectorGetsItsPlaceAndItsFix(t *testing.T) { expectMistakes(t, selectorMistakes) }

func TestAValueInExcludeThatCanNeverMatchIsAFault(t *testing.T) {
	for _, c := range []struct{ exclude, message string }{
		{exclude: `"ifNames": "ib8 ib9"`, message: "a name has no spaces"},
		{exclude: `"ifNames": ["a", "b\u200b"]`, message: `"b\u200b": it has an invisible character`},
		{exclude: `"ifNames": "\ufeffib1"`, message: "invisible"},
		{exclude: `"ifNames": "ib\u00ad1"`, message: "invisible"},
		{exclude: `"ifNames": "“ib1”"`, message: "quotes"},
		{exclude: `"pciAddresses": "13.00.*"`, message: "write an address"},
		{exclude: `"pciAddresses": "mlx5_*"`, message: "write an address"},
		{exclude: `"boardIDs": "MT_1 MT_2"`, message: "no spaces"},
	} {
		_, problems := parse(onePool(`"exclude": {` + c.exclude + "}"))
		if len(problems) != 1 || !problems[0].Fault || !strings.Contains(problems[0].Message, c.message) {
			t.Errorf("%s: got %+v, want a fault with %s", c.exclude, problems, c.message)
		}
	}
}

func TestDevicesIsShortForIfNames(t *testing.T) {
	want := selector.Selector{selector.IfNames: {"ib0"}}
	if diff := cmp.Diff(want, poolWith(t, "").Include); diff != "" {
		t.Error(diff)
	}
}
