package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"
)

// ClassOptions are the flags of the classes command.
type ClassOptions struct {
	// GPUs is the number of pairs in a claim template, or 0 for no template.
	GPUs     int
	GPUClass string
}

func (a *app) classesCommand() command {
	var options ClassOptions
	return command{uses: []string{"config-file"}, example: "--gpus 4 config.json | kubectl apply -f -", maxArgs: 1, Command: &cli.Command{
		Name: "classes", Usage: "print a DeviceClass for each pool", ArgsUsage: "[FILE]",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "gpus", Usage: "also print claim templates for `N` pairs of a GPU and an adapter", Destination: &options.GPUs, HideDefault: true},
			text(&options.GPUClass, "gpu-class", "gpu.nvidia.com", "the `NAME` of the GPUs' DeviceClass", nil),
		},
		Action: func(_ context.Context, command *cli.Command) error {
			v, err := load(a.source(command))
			if err != nil {
				return err
			} else if len(v.Faults()) > 0 {
				return errReported
			}
			manifests, err := a.Classes(v.Config, options)
			if err == nil {
				_, err = fmt.Print(manifests)
			}
			return err
		},
	}}
}
