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

// A checker has the flags that check and exec share. They read no variables.
type checker struct {
	*app
	demands check.Demands
	presets []string
	output  option
}

func (c *checker) define() []cli.Flag {
	return []cli.Flag{
		toggle(&c.demands.Strict, "strict", "fail on warnings too"),
		&cli.IntFlag{
			Name: "expect-devices", Usage: "fail with fewer than `N` working devices", Destination: &c.demands.LeastDevices, HideDefault: true,
			Validator: func(n int) error {
				if n < 0 {
					return errors.New("write a number from 0 up")
				}
				return nil
			},
		},
		&cli.StringSliceFlag{Name: "preset", Usage: "the `LIST` of the job's libraries: " + strings.Join(config.PresetNames(), ","), Destination: &c.presets},
		&cli.StringSliceFlag{Name: "pool", Usage: "give the libraries the adapters of this `LIST` of pools", Destination: &c.demands.Pools},
		choice(&c.output, "output", "the form of the findings", "text", "json"),
	}
}

func (a *app) checkCommand() command {
	c := &checker{app: a}
	return command{uses: []string{"host-root"}, example: "--strict --expect-devices 8", inWorkload: true, Command: &cli.Command{
		Name: "check", Usage: "inside a workload pod, tell whether RDMA can work and what to change", Flags: c.define(),
		Action: func(context.Context, *cli.Command) error {
			if err := c.checkFlags(); err != nil {
				return err
			}
			pod, err := check.Here(c.hostRoot)
			if err == nil {
				pod, err = pod.Target()
			}
			if err != nil {
				return err
			}
			result, err := check.Examine(pod, c.demands)
			if err != nil {
				return err
			}
			return c.print(os.Stdout, result)
		},
	}}
}

func (c *checker) checkFlags() error {
	for _, name := range c.presets {
		if name = strings.ToLower(strings.TrimSpace(name)); !slices.Contains(config.PresetNames(), name) {
			return fmt.Errorf("--preset has %s: write %s", wording.Quote(name), strings.Join(config.PresetNames(), " or "))
		}
		c.demands.Presets = append(c.demands.Presets, config.Preset(name))
	}
	return errors.Join(c.output.check(), isFolder(c.hostRoot))
}

// print returns an error if the pod has failed the check.
func (c *checker) print(out io.Writer, result check.Result) (err error) {
	if c.output.value == "json" {
		err = printJSON(out, result)
	} else {
		for _, finding := range result.Findings {
			fmt.Fprint(out, wording.Wrap(fmt.Sprintf("%-6s", finding.Level), finding.Text))
		}
		fmt.Fprintln(out, result.Verdict)
	}
	if !result.Passed {
		return errReported
	}
	return err
}
