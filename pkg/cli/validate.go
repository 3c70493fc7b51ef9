package cli

import (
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

func (a *app) validateCommand() command {
	var strict bool
	var manifests string
	return command{uses: []string{"config-file"}, example: "--strict config.json", maxArgs: 1, Command: &cli.Command{
		Name: "validate", Usage: "check a config, with no host", ArgsUsage: "[FILE]",
		Flags: []cli.Flag{
			toggle(&strict, "strict", "fail on warnings too"),
			text(&manifests, "manifest", "", "check each config in this `FILE` of Kubernetes YAML, or - for standard input", nil),
		},
		Action: func(_ context.Context, command *cli.Command) error {
			switch {
			case manifests != "" && command.Args().Present():
				return errors.New("give a config or --manifest, but not both")
			case manifests != "":
				return a.validateManifests(pathOf(manifests), strict)
			}
			v, err := load(a.source(command))
			if err != nil {
				return err
			}
			return a.verdict(v, strict)
		},
	}}
}

func (a *app) validateManifests(path string, strict bool) error {
	data, err := hostfs.ReadStream(path, manifestsMiB)
	if err != nil {
		return err
	}
	all, err := configsIn(path, data)
	for _, f := range all {
		printProblems(daemon.Source{}, f.Version)
		if failure := a.verdict(f.Version, strict); err == nil {
			err = failure
		}
	}
	return err
}

func (a *app) verdict(v config.Version, strict bool) error {
	onNewNode := daemon.Judge{}.After(config.Status{}, v)
	if !onNewNode.Clean() || strict && len(v.Problems) > 0 {
		return errReported
	}
	if problem := pool.UnusedDRA(v.Config); a.DRA != nil && problem.Cause != "" {
		return errors.New(problem.Message)
	}
	resources := v.Config.Resources()
	if len(resources) == 0 {
		resources = []string{"nothing"}
	}
	fmt.Printf("%s is valid, and offers %s\n", v.Name, strings.Join(resources, ", "))
	return nil
}
