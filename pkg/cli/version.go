package cli

import (
	"cmp"
	"context"
	"runtime/debug"

	"github.com/urfave/cli/v3"
)

func versionCommand() subcommand {
	return subcommand{
		Command: &cli.Command{
			Name:  "version",
			Usage: "print the version",
			Action: func(_ context.Context, command *cli.Command) error {
				cli.ShowVersion(command.Root())
				return nil
			},
		},
	}
}

// version returns the version that the linker has set, or else the one that Go has recorded.
// For a commit without a tag, Go records a pseudo-version that ends in the commit's hash.
func version(linked string) string {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return cmp.Or(linked, recorded, "unknown")
}
