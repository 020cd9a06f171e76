// Package cli owns the commands and what they print. It imports worker and the packages below it.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
)

// Exit codes.
const (
	exitFine      = 0
	exitAttention = 1
	exitError     = 2
)

// errAttention ends a command that has reported differences, bad health or waiting.
var errAttention = errors.New("needs attention")

// app is what the commands share.
type app struct {
	version string
	stdout  io.Writer
	display *display
	engine  engine.Engine
	json    bool
}

// Run runs a command line and returns its exit code.
func Run(ctx context.Context, version string, args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	a := &app{version: version, stdout: stdout, display: newDisplay(stderr)}
	slog.SetDefault(slog.New(slog.NewTextHandler(a.display, nil)))
	a.engine = engine.Engine{Databases: pg.NewDatabases(nil), Progress: a.display.start}
	defer a.engine.Databases.Close()

	root := &cobra.Command{
		Use:   "terraform-provider-replication",
		Short: "Replicate PostgreSQL tables",
		Long: "Replicate PostgreSQL tables. Terraform defines the policies; these commands run and inspect them.\n\n" +
			"Define each database as REPLICATION_DATABASE_<NAME>=<url>, under the name that the policy gives it.\n" +
			"Exit codes: 0 fine; 1 differences, unhealthy or waiting; 2 error.",
		Version: version, SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(a.installPluginCommand(), a.runCommand(), a.syncCommand(), a.statusCommand(), a.verifyCommand(), a.bundleCommand(), a.cleanupCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	a.display.clear()
	switch {
	case err == nil:
		return exitFine
	case errors.Is(err, errAttention):
		return exitAttention
	case ctx.Err() != nil:
		err = errors.New("interrupted. Nothing is half-written; run the command again")
	}
	fmt.Fprintln(stderr, "Error:", pg.Lines(err))
	return exitError
}

// reporting gives a command its --json flag.
func (a *app) reporting(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return command
}

// report prints a result as JSON or, through plain, for people.
func report[T engine.Report | engine.Verification | engine.Status | []engine.Status | []install.Leftover | engine.Import | engine.Export](a *app, result T, plain func(io.Writer, T)) error {
	a.display.clear()
	if !a.json {
		plain(a.stdout, result)
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

func onePolicy(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one policy, as in: %s shop. The status command lists them", command.CommandPath())
	}
	return nil
}

func tableFlag(command *cobra.Command, texts *[]string) {
	command.Flags().StringArrayVar(texts, "table", nil, "only this `table`, in SQL spelling; may be repeated")
}

func parseTables(texts []string) ([]pg.Name, error) {
	names := make([]pg.Name, len(texts))
	for i, text := range texts {
		var err error
		if names[i], err = pg.ParseName(text); err != nil {
			return nil, err
		}
	}
	return names, nil
}
