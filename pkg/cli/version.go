package cli

import (
	"cmp"
	"context"
	"runtime/debug"

	"github.com/urfave/cli/v3"
)

func versionCommand() command {
	return command{Command: &cli.Command{Name: "version", Usage: "print the version", Action: func(_ context.Context, c *cli.Command) error {
		cli.ShowVersion(c.Root())
		return nil
	}}}
}

// version names the build. For a commit without a tag, Go makes a
// pseudo-version that ends in the commit's hash.
func version(linked string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(linked, info.Main.Version, "unknown")
	}
	return cmp.Or(linked, "unknown")
}
