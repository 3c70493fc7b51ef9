package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"
)

// ClassOptions are the flags of the classes command.
type ClassOptions struct {
	// GPUs is the number of pairs of a GPU and an adapter in a claim template, or 0 for no template.
	GPUs int
	// GPUClass is the name of the GPUs' DeviceClass.
	GPUClass string
}

func (a *app) classesCommand() subcommand {
	var options ClassOptions
	return subcommand{
		Command: &cli.Command{
			Name:      "classes",
			Usage:     "print a DeviceClass for each pool that uses DRA",
			ArgsUsage: "[FILE]",
			Flags: []cli.Flag{
				&cli.IntFlag{
					Name:        "gpus",
					Usage:       "also print ResourceClaimTemplates for `N` GPUs and as many adapters",
					HideDefault: true,
					Destination: &options.GPUs,
				},
				&cli.StringFlag{
					Name:        "gpu-class",
					Usage:       "the `NAME` of the GPUs' DeviceClass",
					Value:       "gpu.nvidia.com",
					Destination: &options.GPUClass,
				},
			},
			Action: func(_ context.Context, command *cli.Command) error { return a.printClasses(command, options) },
		},
		daemonFlags: []string{"config-file"},
		example:     "--gpus 4 config.json | kubectl apply -f -",
		maxArgs:     1,
	}
}

func (a *app) printClasses(command *cli.Command, options ClassOptions) error {
	loaded, err := loadConfig(a.configSource(command))
	if err != nil {
		return err
	}
	if len(loaded.Faults()) > 0 {
		return errReported
	}
	manifests, err := a.Classes(loaded.Config, options)
	if err != nil {
		return err
	}
	_, err = fmt.Print(manifests)
	return err
}
