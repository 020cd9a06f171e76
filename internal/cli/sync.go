package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"terraform-provider-replication/internal/engine"
)

func (a *app) syncCommand() *cobra.Command {
	var request engine.Request
	var tables []string
	command := &cobra.Command{
		Use:   "sync POLICY",
		Short: "Bring a policy's tables up to date",
		Long:  "Bring a policy's tables up to date. On exit 0 the target holds everything committed on the source before the command began.",
		Args:  onePolicy,
		RunE: func(command *cobra.Command, args []string) (err error) {
			if request.Tables, err = parseTables(tables); err != nil {
				return err
			}
			policy, err := a.engine.Resolve(command.Context(), args[0])
			if err != nil {
				return err
			}
			result, err := a.engine.Sync(command.Context(), policy, request)
			if err != nil {
				return err
			}
			if err := cmp.Or(report(a, result, printReport), result.Err()); err != nil {
				return err
			}
			if slices.ContainsFunc(result.Tables, func(t engine.TableReport) bool { return t.State != engine.StateReady }) {
				return errAttention
			}
			return nil
		},
	}
	tableFlag(command, &tables)
	command.Flags().BoolVar(&request.Full, "full", false, "compare all content and write the difference, whatever the method")
	return a.reporting(command)
}

func printReport(out io.Writer, report engine.Report) {
	var rows [][]string
	synced := 0
	for _, t := range report.Tables {
		note := "not synced: " + string(t.State)
		if t.State == engine.StateReady {
			if synced, note = synced+1, ""; t.Compared != "" {
				note = "compared: " + t.Compared
			}
		}
		if t.Total() > 0 || note != "" {
			rows = append(rows, []string{t.Table, humanize.Comma(t.Inserted), humanize.Comma(t.Updated), humanize.Comma(t.Deleted), note})
		}
	}
	if len(rows) > 0 {
		grid(out, []string{"TABLE", "INSERTED", "UPDATED", "DELETED", "NOTE"}, rows)
	}
	fmt.Fprintf(out, "%s: %d of %d tables up to date in %.2fs\n", report.Policy, synced, len(report.Tables), report.Seconds)
}
