package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// A validator runs the validate command, and holds the values of its flags.
type validator struct {
	*app
	strict       bool
	manifestFile string
}

func (a *app) validateCommand() subcommand {
	v := &validator{app: a}
	return subcommand{
		Command: &cli.Command{
			Name:      "validate",
			Usage:     "check a config file for mistakes. This needs no node and no cluster",
			ArgsUsage: "[FILE]",
			Flags: []cli.Flag{
				&cli.BoolFlag{
					Name:        "strict",
					Usage:       "fail on warnings too",
					Destination: &v.strict,
				},
				&cli.StringFlag{
					Name:        "manifest",
					Usage:       "check the configs in a `FILE` of Kubernetes manifests. Write - for standard input",
					Destination: &v.manifestFile,
				},
			},
			Action: v.run,
		},
		daemonFlags: []string{"config-file"},
		example:     "--strict config.json",
		maxArgs:     1,
	}
}

func (v *validator) run(_ context.Context, command *cli.Command) error {
	if v.manifestFile != "" {
		if command.Args().Present() {
			return errors.New("give a config or --manifest, but not both")
		}
		return v.validateManifests(inputPath(v.manifestFile))
	}
	loaded, err := loadConfig(v.configSource(command))
	if err != nil {
		return err
	}
	return v.validate(loaded)
}

// validateManifests checks every config in a file of manifests, and returns the first error.
func (v *validator) validateManifests(path string) error {
	data, err := hostfs.ReadStream(path, manifestsMiB)
	if err != nil {
		return err
	}
	configs, err := configsIn(path, data)
	if err != nil {
		return err
	}
	var firstErr error
	for _, found := range configs {
		printProblems(found.Version)
		err := v.validate(found.Version)
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

// validate prints that a config is valid, or returns an error. The caller has printed the config's problems.
func (v *validator) validate(file config.Version) error {
	onNewNode := daemon.Judge{}.After(config.Status{}, file)
	if !onNewNode.Clean() {
		return errReported
	}
	if v.strict && len(file.Problems) > 0 {
		return errReported
	}
	unusedDRA := pool.UnusedDRA(file.Config)
	if v.DRA != nil && unusedDRA.Cause != "" {
		return errors.New(unusedDRA.Message())
	}
	offered := cmp.Or(strings.Join(file.Config.Resources(), ", "), "nothing")
	fmt.Printf("%s is valid, and offers %s\n", file.Name, offered)
	return nil
}
