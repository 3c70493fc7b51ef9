package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/check"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A checker runs the check command, and holds the values of the flags that check and exec share.
// Neither command reads a flag from an environment variable.
type checker struct {
	*app
	strict        bool
	expectDevices int
	presets       []string
	pools         []string
	output        choice
}

func (a *app) checkCommand() subcommand {
	c := &checker{app: a}
	return subcommand{
		Command: &cli.Command{
			Name:   "check",
			Usage:  "check whether RDMA can work in this container, and say what to change",
			Flags:  c.defineFlags(),
			Action: c.run,
		},
		daemonFlags:      []string{"host-root"},
		example:          "--strict --expect-devices 8",
		ignoresVariables: true,
	}
}

func (c *checker) defineFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{
			Name:        "strict",
			Usage:       "fail on warnings too",
			Destination: &c.strict,
		},
		&cli.IntFlag{
			Name:        "expect-devices",
			Usage:       "fail if a library has fewer than `N` working adapters",
			HideDefault: true,
			Destination: &c.expectDevices,
			Validator:   checkNotNegative,
		},
		&cli.StringSliceFlag{
			Name:        "preset",
			Usage:       "the libraries that the job uses, as a `LIST` of: " + strings.Join(config.PresetNames(), ","),
			Destination: &c.presets,
		},
		&cli.StringSliceFlag{
			Name:        "pool",
			Usage:       "let the libraries use only the adapters of the pools in this `LIST`",
			Destination: &c.pools,
		},
		c.output.define("output", "the output format", formatText, formatJSON),
	}
}

func checkNotNegative(n int) error {
	if n < 0 {
		return errors.New("write a number from 0 up")
	}
	return nil
}

func (c *checker) run(context.Context, *cli.Command) error {
	demands, err := c.demands()
	if err != nil {
		return err
	}
	here, err := check.Here(c.hostRoot)
	if err != nil {
		return err
	}
	target, err := here.Target()
	if err != nil {
		return err
	}
	result, err := check.Examine(target, demands)
	if err != nil {
		return err
	}
	return c.printResult(os.Stdout, result)
}

// demands checks the flags, and returns what they demand of the pod.
func (c *checker) demands() (check.Demands, error) {
	presets, err := parsePresets(c.presets)
	if err != nil {
		return check.Demands{}, err
	}
	if err := errors.Join(c.output.check(), checkFolder(c.hostRoot)); err != nil {
		return check.Demands{}, err
	}
	return check.Demands{Strict: c.strict, LeastDevices: c.expectDevices, Presets: presets, Pools: c.pools}, nil
}

// parsePresets returns the presets that --preset names, in upper or lower case.
func parsePresets(names []string) ([]string, error) {
	known := config.PresetNames()
	var presets []string
	for _, given := range names {
		name := strings.ToLower(strings.TrimSpace(given))
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("--preset has %s: write %s", wording.Quote(name), strings.Join(known, " or "))
		}
		presets = append(presets, config.Preset(name))
	}
	return presets, nil
}

// printResult prints the findings and the verdict. It returns errReported if the pod has failed the check.
func (c *checker) printResult(out io.Writer, result check.Result) error {
	var err error
	if c.output.value() == formatJSON {
		err = printJSON(out, result)
	} else {
		printFindings(out, result)
	}
	if !result.Passed {
		return errReported
	}
	return err
}

func printFindings(out io.Writer, result check.Result) {
	for _, finding := range result.Findings {
		level := fmt.Sprintf("%-6s", finding.Level)
		fmt.Fprint(out, wording.Wrap(level, finding.Text))
	}
	fmt.Fprintln(out, result.Verdict)
}
