package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/explain"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func (f *flags) explainCommand() *cli.Command {
	var output option
	return &cli.Command{
		Name:      "explain",
		Usage:     "show devices and pools, and why each device is in or out",
		ArgsUsage: "[FILE]",
		Flags:     []cli.Flag{choice(&output, "output", "the form of the answer", "text", "json")},
		Action: func(ctx context.Context, command *cli.Command) error {
			if err := output.check(); err != nil {
				return err
			}
			report, err := f.explain(ctx, command)
			if err != nil {
				return err
			}
			if output.value == "json" {
				encoder := json.NewEncoder(os.Stdout)
				encoder.SetIndent("", "  ")
				return encoder.Encode(report)
			}
			_, err = fmt.Print(report.Text())
			return err
		},
	}
}

func (f *flags) explain(ctx context.Context, command *cli.Command) (explain.Report, error) {
	if err := atMost(1, command); err != nil {
		return explain.Report{}, err
	}
	_, c, _, err := load(f.source(command))
	if err != nil {
		return explain.Report{}, err
	} else if c == nil {
		return explain.Report{}, errReported
	}
	in := pool.Input{Config: c}
	if in.Host, err = rdma.Scan(f.hostRoot); err != nil {
		return explain.Report{}, err
	}
	if c.UsesLabels() {
		client := node.Client{Name: f.nodeName, Kubeconfig: f.kubeconfig}
		if in.Labels, err = client.Labels(ctx); err != nil {
			fmt.Fprintln(os.Stderr, "Cannot read the node's labels:", err)
		}
	}
	return explain.New(pool.Settle(in)), nil
}
