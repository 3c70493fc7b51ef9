package cli

import (
	"maps"
	"testing"
)

func TestLabelsAreReadInTheFormsThatKubectlPrints(t *testing.T) {
	both := map[string]string{"a": "b", "example.com/c": ""}
	tests := []struct {
		name      string
		text      string
		want      map[string]string
		wantError string
	}{
		{name: "commas", text: "a=b,example.com/c=", want: both},
		{name: "lines", text: "a=b,\n \nexample.com/c=\n", want: both},
		{name: "JSON", text: ` {"a": "b", "example.com/c": ""}`, want: both},
		{name: "none", text: ""},
		{name: "a key alone", text: "a", wantError: "write KEY=VALUE,KEY=VALUE"},
		{name: "JSON with a number", text: `{"a": 1}`, wantError: "write KEY=VALUE,KEY=VALUE"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			labels, err := parseLabels(test.text)
			expectError(t, err, test.wantError)
			if !maps.Equal(labels, test.want) {
				t.Errorf("it gives %v, want %v", labels, test.want)
			}
		})
	}
}

func FuzzLabels(f *testing.F) {
	f.Add("a=b,\nexample.com/c=\n")
	f.Add(`{"a": "b"}`)
	f.Fuzz(func(t *testing.T, text string) {
		labels, err := parseLabels(text)
		if (err == nil) != (labels != nil) {
			t.Errorf("it gives %v, with %v", labels, err)
		}
	})
}
