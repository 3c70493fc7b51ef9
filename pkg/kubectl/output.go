package kubectl

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// The values of --output. Without that flag, a command prints text.
const (
	formatJSON = "json"
	formatWide = "wide"
)

// An outputFlag is --output, with the values that one command allows.
type outputFlag struct {
	value   string
	allowed []string
}

func (f *outputFlag) addTo(command *cobra.Command, allowed ...string) {
	f.allowed = allowed
	command.Flags().VarP(f, "output", "o", "Output format: "+strings.Join(allowed, " or "))
	complete(command, "output", cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

func (f *outputFlag) Set(value string) error {
	if !slices.Contains(f.allowed, value) {
		return fmt.Errorf("write %s, or leave it out", strings.Join(f.allowed, " or "))
	}
	f.value = value
	return nil
}

func (f *outputFlag) String() string { return f.value }
func (f *outputFlag) Type() string   { return "string" }

// A jsonOutput is a type that --output json prints. Its JSON form is a public interface.
type jsonOutput interface {
	fleet.Status | report.Explanation | checkResult | dumpResult | fabrictest.Result
}

// printResult writes a result as JSON if the flag asks for that, and otherwise writes its text.
func printResult[T jsonOutput](out io.Writer, flag outputFlag, result T, text string) error {
	if flag.value == formatJSON {
		data, err := json.MarshalIndent(result, "", "  ")
		if err != nil {
			return err
		}
		text = escapeControls(string(data)) + "\n"
	}
	_, err := io.WriteString(out, text)
	return err
}

// escapeControls escapes the characters that JSON allows in a string, and that a terminal would act on.
func escapeControls(jsonText string) string {
	var out strings.Builder
	for _, r := range jsonText {
		if r == '\n' || unicode.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
