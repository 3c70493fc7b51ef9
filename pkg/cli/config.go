package cli

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
)

// source lets an argument name the config too.
func (f *flags) source(command *cli.Command) daemon.Source {
	if argument := command.Args().First(); argument != "" {
		return daemon.Source{Path: pathOf(argument), Patient: true}
	}
	return daemon.Source{Path: f.configFile, Optional: !command.IsSet("config-file"), Patient: true}
}

// pathOf takes "-" for standard input.
func pathOf(argument string) string {
	if argument == "-" {
		return os.Stdin.Name()
	}
	return argument
}

// load reads a config for a command that runs once, and prints its problems.
func load(source daemon.Source) (config.Version, error) {
	file := source.Read()
	if file.Err != nil {
		return config.Version{}, file.Err
	}
	v := config.ParseVersion(file.Name, file.Data)
	printProblems(source, v)
	return v, nil
}

func printProblems(source daemon.Source, v config.Version) {
	if v.Name == config.Embedded {
		fmt.Fprintf(os.Stderr, "There is no %s, so this is about the embedded default.\n", source.Path)
	}
	for _, p := range v.Problems {
		fmt.Fprintln(os.Stderr, p)
	}
}
