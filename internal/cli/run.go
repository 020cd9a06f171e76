package cli

import (
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"terraform-provider-replication/internal/progress"
	"terraform-provider-replication/internal/worker"
)

func (a *app) runCommand() *cobra.Command {
	var once bool
	var policies []string
	var address string
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the worker: schedules, requests and background loads",
		Long: "Run the worker. It serves the policies in the defined databases and follows later applies. Any number may run at once.\n" +
			"The first signal lets the runs under way finish; the second stops at once, which loses nothing.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if a.json {
				slog.SetDefault(slog.New(slog.NewJSONHandler(a.display, nil)))
			}
			if a.json || !once {
				a.engine.Progress = progress.Lines(10*time.Second, func(line string) { slog.Info("working", "progress", line) })
			}
			a.engine.Helped = !once
			w, err := worker.New(a.engine, policies)
			if err != nil {
				return err
			}
			if once {
				return w.Once(ctx)
			}
			if address != "" {
				bound, stop, err := w.Listen(ctx, address)
				if err != nil {
					return err
				}
				defer stop()
				slog.Info("listening", "address", bound.String())
			}
			w.Run(ctx)
			return nil
		},
	}
	flags := command.Flags()
	flags.BoolVar(&once, "once", false, "do what is due and exit")
	flags.StringSliceVar(&policies, "policy", nil, "serve only this `policy`, by name or id; may be repeated")
	flags.StringVar(&address, "listen", "", "serve /healthz, /readyz and /metrics on this `host:port`")
	flags.BoolVar(&a.json, "json", false, "log JSON")
	command.MarkFlagsMutuallyExclusive("once", "listen")
	return command
}
