package cli

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/edit"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// source lets an argument name the config too.
func (f *flags) source(command *cli.Command) config.Source {
	if command.Args().First() != "" {
		return fileSource(command.Args().First())
	}
	return config.Source{Path: f.configFile, Optional: !command.IsSet("config-file")}
}

func fileSource(argument string) config.Source { return config.Source{Path: pathOf(argument)} }

// pathOf takes "-" for standard input.
func pathOf(argument string) string {
	if argument == "-" {
		return os.Stdin.Name()
	}
	return argument
}

// load reads a config for a command that runs once, and prints its problems.
func load(source config.Source) (edit.Version, error) {
	name, data, err := source.Read()
	if err != nil {
		return edit.Version{}, err
	}
	v := edit.Parse(name, data)
	printProblems(source, v)
	return v, nil
}

func printProblems(source config.Source, v edit.Version) {
	if v.Name == config.Embedded {
		fmt.Fprintf(os.Stderr, "There is no %s, so this is about the embedded default.\n", source.Path)
	}
	for _, p := range v.Problems {
		fmt.Fprintln(os.Stderr, p)
	}
}
