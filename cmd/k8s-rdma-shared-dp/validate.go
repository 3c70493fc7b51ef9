package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

func (f *flags) validateCommand() *cli.Command {
	var strict bool
	return &cli.Command{
		Name:      "validate",
		Usage:     "check a config, with no host",
		ArgsUsage: "[FILE]",
		Flags:     []cli.Flag{toggle(&strict, "strict", "fail on warnings too")},
		Action: func(_ context.Context, command *cli.Command) error {
			if err := atMost(1, command); err != nil {
				return err
			}
			return validate(f.source(command), strict)
		},
	}
}

func validate(source config.Source, strict bool) error {
	file, c, problems, err := load(source)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(problems, func(p config.Problem) bool { return p.Fault || strict }) {
		return errReported
	}
	var resources []string
	for _, p := range c.Pools {
		if !slices.Contains(resources, p.Resource()) {
			resources = append(resources, p.Resource())
		}
	}
	if len(resources) == 0 {
		resources = []string{"nothing"}
	}
	fmt.Printf("%s is valid, and offers %s\n", file, strings.Join(resources, ", "))
	return nil
}
