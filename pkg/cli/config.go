package cli

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
)

// configSource returns where a command reads its config: from the file in its argument, or else from --config-file.
func (f *flags) configSource(command *cli.Command) daemon.Source {
	if argument := command.Args().First(); argument != "" {
		return daemon.Source{Path: inputPath(argument), Patient: true}
	}
	return daemon.Source{Path: f.configFile, Optional: !command.IsSet("config-file"), Patient: true}
}

// inputPath returns the path of the file that an argument names. "-" names standard input.
func inputPath(argument string) string {
	if argument == "-" {
		return os.Stdin.Name()
	}
	return argument
}

// loadConfig reads a config for a command that runs once, and prints the config's problems.
func loadConfig(source daemon.Source) (config.Version, error) {
	file := source.Read()
	if file.Err != nil {
		return config.Version{}, file.Err
	}
	v := config.ParseVersion(file.Name, file.Data)
	printIfEmbedded(source, v)
	printProblems(v)
	return v, nil
}

// printIfEmbedded tells the user if the embedded default has taken the place of the source's file.
func printIfEmbedded(source daemon.Source, v config.Version) {
	if v.Name == config.Embedded {
		fmt.Fprintf(os.Stderr, "There is no %s, so the built-in default config is used.\n", source.Path)
	}
}

func printProblems(v config.Version) {
	for _, problem := range v.Problems {
		fmt.Fprintln(os.Stderr, problem)
	}
}
