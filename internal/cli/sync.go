package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pg"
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
			return a.sync(command.Context(), args[0], request, false)
		},
	}
	tableFlag(command, &tables)
	command.Flags().StringArrayVar(&request.Keys, "key", nil, "only the table's row with this `key`: 42, or 7,abc for several columns; may be repeated")
	command.Flags().StringArrayVar(&request.Where, "where", nil, "only the table's rows that meet this `SQL` condition, at either end")
	command.Flags().BoolVar(&request.Full, "full", false, "compare all content and write the difference, whatever the method")
	return a.reporting(command)
}

func (a *app) sync(ctx context.Context, name string, request engine.Request, export bool) error {
	policy, err := a.engine.Resolve(ctx, name)
	if err != nil {
		return err
	}
	if export && policy.Spec.Directory == "" {
		return fmt.Errorf("policy %s writes to a database. Use sync, or give it a directory in place of its target", policy.Spec.ID())
	}
	result, err := a.engine.Sync(ctx, policy, request)
	if err != nil {
		return err
	}
	if err := cmp.Or(report(a, result, func(out io.Writer, r engine.Report) { printReport(out, r, len(request.Keys)+len(request.Where) > 0) }), result.Err()); err != nil {
		return err
	}
	if len(result.Waiting()) > 0 {
		return errAttention
	}
	return nil
}

func printReport(out io.Writer, report engine.Report, someRows bool) {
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
	if report.Taken+report.Saved > 0 {
		fmt.Fprintf(out, "%s edits went back to the source, and %s are in its replication.conflicts\n", humanize.Comma(report.Taken), humanize.Comma(report.Saved))
	}
	if report.Bundle != "" {
		fmt.Fprintln(out, "Wrote", pg.Printable(report.Bundle))
	}
	if someRows && synced > 0 {
		fmt.Fprintf(out, "%s: the rows asked for are up to date in %.2fs\n", report.Policy, report.Seconds)
		return
	}
	fmt.Fprintf(out, "%s: %d of %d tables up to date in %.2fs\n", report.Policy, synced, len(report.Tables), report.Seconds)
}
