package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyAnotherProgramsConfigIsSkipped(t *testing.T) {
	configMap := func(name, value string) string {
		return fmt.Sprintf("{kind: ConfigMap, metadata: {name: %s}, data: {config.json: %s}}", name, value)
	}
	tests := []struct {
		name        string
		text        string
		wantSkipped bool
	}{
		{name: "other keys under another name", text: configMap("sriov", `'{"resourceList": []}'`), wantSkipped: true},
		{name: "this plugin's key", text: configMap("sriov", `'{"configlist": []}'`)},
		{name: "this plugin's usual name", text: configMap("rdma-devices", `'{"resourceList": []}'`)},
		{name: "broken JSON", text: configMap("sriov", `'{'`)},
		{name: "a value that is not a string", text: configMap("sriov", `{a: 1}`)},
		{name: "a policy", text: `{kind: NicClusterPolicy, spec: {rdmaSharedDevicePlugin: {config: '{}'}}}`},
		{name: "a policy with no config", text: `{kind: NicClusterPolicy, spec: {}}`, wantSkipped: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			configs, err := configsIn("m.yaml", []byte(test.text))
			if test.wantSkipped {
				expectError(t, err, "m.yaml has no ConfigMap with this plugin's config.json")
				return
			}
			if len(configs) != 1 {
				t.Errorf("it finds %d configs, with %v, want one", len(configs), err)
			}
		})
	}
}

func TestOnlyNetworkOperatorNeedsPlainJSON(t *testing.T) {
	const (
		policy    = "{kind: NicClusterPolicy, spec: {rdmaSharedDevicePlugin: {config: %q}}}"
		configMap = "{kind: ConfigMap, data: {config.json: %q}}"
	)
	tests := []struct {
		name      string
		manifest  string
		config    string
		wantFault bool
	}{
		{name: "plain JSON", manifest: policy, config: `{"configList": []}`},
		{name: "a trailing comma", manifest: policy, config: `{"configList": [],}`, wantFault: true},
		{name: "an apostrophe", manifest: policy, config: `{"configList": [], "owner": "it's me"}`, wantFault: true},
		{name: "a broken config has only its own fault", manifest: policy, config: `{`},
		{name: "a trailing comma in a ConfigMap", manifest: configMap, config: `{"configList": [],}`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			configs, err := configsIn("m.yaml", fmt.Appendf(nil, test.manifest, test.config))
			if err != nil {
				t.Fatal(err)
			}
			faults := fmt.Sprint(configs[0].Faults())
			if strings.Contains(faults, "needs plain JSON") != test.wantFault {
				t.Errorf("the faults are %s", faults)
			}
		})
	}
}

func FuzzManifests(f *testing.F) {
	f.Add("kind: ConfigMap\nmetadata: {name: \"\\e\"}\ndata: {config.json: '{'}\n---\n")
	f.Add(`{"kind": "List", "items": [{"kind": "NicNodePolicy", ` +
		`"spec": {"rdmaSharedDevicePlugin": {"config": "{\"configList\": []}"}}}]}`)
	f.Add("base: &a {kind: ConfigMap, data: {config.json: '{'}}\n<<: *a\n")
	f.Add("\xff\xfek\x00:\x00")
	f.Fuzz(func(t *testing.T, text string) {
		configs, err := configsIn("m.yaml", []byte(text))
		if (err == nil) == (len(configs) == 0) {
			t.Errorf("it finds %d configs, with %v", len(configs), err)
		}
		printed := fmt.Sprint(err)
		for _, found := range configs {
			printed += fmt.Sprint(found.Name, found.Problems)
		}
		if strings.ContainsAny(printed, "\x1b\r") {
			t.Errorf("it would print %q", printed)
		}
	})
}
