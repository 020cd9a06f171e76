package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"terraform-provider-replication/internal/pg"
)

// grid prints rows in columns under a header. The last column is a note, and is left out if no row has one.
func grid(out io.Writer, header []string, rows [][]string) {
	columns := len(header) - 1
	for _, row := range rows {
		if row[len(header)-1] != "" {
			columns = len(header)
		}
	}
	var text strings.Builder
	writer := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, columns)
		for i := range cells {
			cells[i] = pg.Printable(row[i])
		}
		fmt.Fprintln(writer, strings.Join(cells, "\t"))
	}
	_ = writer.Flush() // it writes to memory
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}
