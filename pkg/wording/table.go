package wording

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// Table returns a line for each row, with the columns aligned. It makes each cell [Safe].
func Table(rows [][]string) string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Safe(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // a Builder does not fail
	return out.String()
}
