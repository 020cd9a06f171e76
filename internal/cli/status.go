package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	command := &cobra.Command{
		Use:   "status [POLICY]",
		Short: "Show health and lag, of one policy or all",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if watch {
				return a.watch(command.Context(), args)
			}
			return a.status(command.Context(), args)
		},
	}
	command.Flags().BoolVar(&watch, "watch", false, "show it again every second, until interrupted")
	return a.reporting(command)
}

// watch ends on an error only if it never got as far as a status.
func (a *app) watch(ctx context.Context, args []string) error {
	screen := a.stdout
	for first := true; ; first = false {
		// Drawing a whole frame at once avoids flicker.
		var frame bytes.Buffer
		a.stdout = &frame
		err := a.status(ctx, args)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil || errors.Is(err, errAttention):
		case first && frame.Len() == 0:
			return err
		default:
			slog.Error(pg.Lines(err))
		}
		if isTerminal(screen) && !a.json && frame.Len() > 0 {
			fmt.Fprint(screen, "\x1b[H\x1b[2J")
		}
		if _, err := frame.WriteTo(screen); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func (a *app) status(ctx context.Context, args []string) error {
	var policies []catalog.Policy
	var partial error
	if len(args) == 0 {
		if policies, partial = a.engine.Policies(ctx); partial != nil && len(policies) == 0 {
			return partial
		}
	} else {
		policy, err := a.engine.Resolve(ctx, args[0])
		if err != nil {
			return err
		}
		policies = append(policies, policy)
	}
	statuses := make([]engine.Status, len(policies))
	var attention error
	for i, policy := range policies {
		var err error
		if statuses[i], err = a.engine.Status(ctx, policy); err != nil {
			return err
		}
		if !statuses[i].Healthy {
			attention = errAttention
		}
	}
	if len(args) == 0 {
		return cmp.Or(report(a, statuses, printStatuses), partial, attention)
	}
	return cmp.Or(report(a, statuses[0], printStatus), attention)
}

func printStatuses(out io.Writer, statuses []engine.Status) {
	if len(statuses) == 0 {
		fmt.Fprintln(out, "There are no policies. Run terraform apply to create one.")
	}
	for i, status := range statuses {
		if i > 0 {
			fmt.Fprintln(out)
		}
		printStatus(out, status)
	}
}

func printStatus(out io.Writer, status engine.Status) {
	health := "healthy"
	if !status.Healthy {
		health = "unhealthy"
	}
	fmt.Fprintf(out, "%s: %s, lag %s", status.Policy, health, lag(status.LagSeconds))
	if status.MaxLagSeconds != nil {
		fmt.Fprintf(out, " (max_lag %s)", lag(status.MaxLagSeconds))
	}
	fmt.Fprintf(out, ", schedule %s", status.Schedule)
	if status.NextSyncAt != nil {
		fmt.Fprintf(out, ", next sync %s", humanize.Time(*status.NextSyncAt))
	}
	if status.WorkerAlive {
		fmt.Fprint(out, ", worker alive")
	} else if status.Schedule != spec.Manual {
		fmt.Fprint(out, ", no worker")
	}
	if status.RetainedWAL != nil {
		fmt.Fprintf(out, ", %s of WAL retained", humanize.Bytes(uint64(max(*status.RetainedWAL, 0))))
	}
	fmt.Fprintln(out)
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(status.Tables)) {
		t, pending := status.Tables[name], "-"
		if t.PendingChanges != nil {
			pending = humanize.Comma(*t.PendingChanges)
		}
		note := t.LastError
		if note == "" && t.Conflicts != nil && *t.Conflicts > 0 {
			note = humanize.Comma(*t.Conflicts) + " in replication.conflicts on the source"
		}
		if note == "" && t.MethodReason != "" {
			note = "auto: " + t.MethodReason
		}
		rows = append(rows, []string{name, string(t.State), string(t.Method), lag(t.LagSeconds), pending, humanize.Comma(t.RowsLoaded), humanize.Comma(t.Total()), note})
	}
	grid(out, []string{"TABLE", "STATE", "METHOD", "LAG", "PENDING", "LOADED", "CHANGED", "NOTE"}, rows)
	for _, name := range slices.Sorted(maps.Keys(status.Tables)) {
		if scope := status.Tables[name].Scope; len(scope) > 0 {
			fmt.Fprintln(out, pg.Printable("scope of "+name+": "+strings.Join(scope, "; ")))
		}
	}
}

func lag(seconds *float64) string {
	switch {
	case seconds == nil:
		return "-"
	case *seconds < 60:
		return fmt.Sprintf("%.1fs", *seconds)
	}
	return spec.FormatDuration(time.Duration(*seconds) * time.Second)
}
