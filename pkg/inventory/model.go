package inventory

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/jaypipes/ghw"
	"github.com/jaypipes/ghw/pkg/util"
)

// model returns the machine's vendor and product name, or "" if the firmware does not tell them.
func (t tree) model() string {
	// A snapshot does not have ghw's files, since the machine's serial number is among them.
	if recorded, _ := t.recordedFacts(); recorded != nil && recorded.Model != "" {
		return recorded.Model
	}
	product, err := ghw.Product(ghw.WithChroot(t.root+"/"), ghw.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return ""
	}
	isUnknown := func(part string) bool { return part == "" || part == util.UNKNOWN }
	return strings.Join(slices.DeleteFunc([]string{product.Vendor, product.Name}, isUnknown), " ")
}
