package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestManualHasEveryFlagAndCommand(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/commands.md")
	rig.Must(t, err)
	root := draProgram.rootCommand()
	flags := root.Flags
	var names []string
	for _, command := range root.Commands {
		names = append(names, "`"+command.Name)
		flags = append(flags, command.Flags...)
	}
	for _, flag := range flags {
		names = append(names, "--"+flag.Names()[0])
	}
	for _, name := range names {
		if !strings.Contains(string(manual), name) {
			t.Errorf("the manual lacks %s", name)
		}
	}
}
