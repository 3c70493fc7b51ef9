package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

func TestManualHasEveryFlagAndCommand(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	root := Program{Classes: func(*config.Config, ClassOptions) (string, error) { return "", nil }}.rootCommand()
	var names []string
	for _, command := range root.Commands {
		names = append(names, "`"+command.Name)
		root.Flags = append(root.Flags, command.Flags...)
	}
	for _, flag := range root.Flags {
		names = append(names, "--"+flag.Names()[0])
	}
	for _, name := range names {
		if !strings.Contains(string(manual), name) {
			t.Errorf("the manual lacks %s", name)
		}
	}
}
