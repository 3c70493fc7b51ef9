package cli

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzManifests(f *testing.F) {
	f.Add("kind: ConfigMap\nmetadata: {name: \"\\e\"}\ndata: {config.json: '{'}\n---\n")
	f.Add(`{"kind": "List", "items": [{"kind": "NicNodePolicy", "spec": {"rdmaSharedDevicePlugin": {"config": "{\"configList\": []}"}}}]}`)
	f.Add("\xff\xfek\x00:\x00")
	f.Fuzz(func(t *testing.T, text string) {
		all, err := configsIn("m.yaml", []byte(text))
		if (err == nil) == (len(all) == 0) {
			t.Errorf("it finds %d configs, with %v", len(all), err)
		}
		said := fmt.Sprint(err)
		for _, f := range all {
			said += fmt.Sprint(f.Name, f.Problems)
		}
		if strings.ContainsAny(said, "\x1b\r") {
			t.Errorf("it would print %q", said)
		}
	})
}

func FuzzLabels(f *testing.F) {
	f.Add("a=b,\nexample.com/c=\n")
	f.Add(`{"a": "b"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if all, err := parseLabels(text); (err == nil) != (all != nil) {
			t.Errorf("it gives %v, with %v", all, err)
		}
	})
}
