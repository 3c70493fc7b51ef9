package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// source lets an argument name the config too, with "-" for standard input.
func (f *flags) source(command *cli.Command) config.Source {
	switch path := command.Args().First(); path {
	case "":
		return config.Source{Path: f.configFile, Optional: !command.IsSet("config-file")}
	case "-":
		return config.Source{Path: os.Stdin.Name()}
	default:
		return config.Source{Path: path}
	}
}

// load reads the config for a command that runs once, and prints its problems.
func load(source config.Source) (file string, c *config.Config, problems []config.Problem, err error) {
	file, data, err := source.Read()
	if err != nil {
		return "", nil, nil, err
	}
	if file == config.Embedded {
		fmt.Fprintf(os.Stderr, "There is no %s, so this is about the embedded default.\n", source.Path)
	}
	c, problems = config.Parse(file, data)
	for _, p := range problems {
		fmt.Fprintln(os.Stderr, p)
	}
	return file, c, problems, nil
}
