package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pg"
)

func (a *app) verifyCommand() *cobra.Command {
	var repair bool
	var tables []string
	command := &cobra.Command{
		Use:   "verify POLICY",
		Short: "Compare the content of a policy's tables",
		Long:  "Compare the content of a policy's tables and list the keys that differ. Rows changed on the source since the last sync are in flight, and no fault.",
		Args:  onePolicy,
		RunE: func(command *cobra.Command, args []string) error {
			names, err := parseTables(tables)
			if err != nil {
				return err
			}
			policy, err := a.engine.Resolve(command.Context(), args[0])
			if err != nil {
				return err
			}
			result, err := a.engine.Verify(command.Context(), policy, names, repair)
			if err != nil {
				return err
			}
			return cmp.Or(report(a, result, printVerification), verdict(result))
		},
	}
	tableFlag(command, &tables)
	command.Flags().BoolVar(&repair, "repair", false, "make the tables that differ equal to the source")
	return a.reporting(command)
}

func verdict(result engine.Verification) error {
	if err := result.Err(); err != nil || !slices.ContainsFunc(result.Tables, engine.TableVerification.Differs) {
		return err
	}
	return errAttention
}

func printVerification(out io.Writer, result engine.Verification) {
	var rows [][]string
	for _, t := range result.Tables {
		rows = append(rows, []string{t.Table, humanize.Comma(t.Missing), humanize.Comma(t.Extra), humanize.Comma(t.Different), humanize.Comma(t.InFlight), t.Outcome()})
	}
	grid(out, []string{"TABLE", "MISSING", "EXTRA", "DIFFERENT", "IN FLIGHT", "RESULT"}, rows)
	for _, t := range result.Tables {
		for _, row := range t.Rows {
			fmt.Fprintln(out, pg.Printable(t.Table+" "+row.Problem+" "+row.Key))
		}
		if more := t.Faults() - int64(len(t.Rows)); more > 0 {
			fmt.Fprintln(out, pg.Printable(t.Table), "and", humanize.Comma(more), "more")
		}
	}
}
