package cli

import (
	"encoding/json"
	"io"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/check"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// The values of --output and --log-format.
const (
	formatText = "text"
	formatJSON = "json"
)

// A jsonOutput is a type that --output json prints. Its JSON form is a public interface.
type jsonOutput interface {
	report.Explanation | report.Diff | []report.Diff | check.Result | fabrictest.Reply
}

func printJSON[T jsonOutput](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
