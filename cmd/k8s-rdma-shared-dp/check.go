package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/terminal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/check"
)

func (f *flags) checkCommand() *cli.Command {
	return &cli.Command{Name: "check", Usage: "inside a workload pod, tell whether RDMA can work and what to change", Action: f.check}
}

func (f *flags) check(_ context.Context, command *cli.Command) error {
	if err := atMost(0, command); err != nil {
		return err
	}
	pod, err := check.Here(f.hostRoot)
	if err != nil {
		return err
	}
	findings, err := check.Run(pod)
	if err != nil {
		return err
	}
	for _, finding := range findings {
		fmt.Print(terminal.Wrap(fmt.Sprintf("%-6s", finding.Level), finding.Text))
	}
	if slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Level == check.Failure }) {
		fmt.Println("RDMA cannot work here.")
		return errReported
	}
	fmt.Println("RDMA can work here.")
	return nil
}
