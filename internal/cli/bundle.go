package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

func (a *app) bundleCommand() *cobra.Command {
	command := &cobra.Command{Use: "bundle", Short: "Carry rows to and from a site in files", Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(a.exportCommand(), a.importCommand())
	return command
}

func (a *app) exportCommand() *cobra.Command {
	var full bool
	var directory string
	command := &cobra.Command{
		Use:   "export POLICY",
		Short: "Write a bundle of what has changed",
		Long:  "Write a bundle of what has changed, if anything has: at the source into the policy's directory, and at a site, with --directory, of its edits.",
		Args:  onePolicy,
		RunE: func(command *cobra.Command, args []string) error {
			if !command.Flags().Changed("directory") {
				return a.sync(command.Context(), args[0], engine.Request{Baseline: full}, true)
			}
			path, err := spec.ParseDirectory(directory)
			if err != nil {
				return err
			}
			result, err := a.engine.ExportEdits(command.Context(), args[0], path, full)
			if err != nil {
				return err
			}
			return report(a, result, printExport)
		},
	}
	command.Flags().BoolVar(&full, "full", false, "write a baseline, which mends any gap")
	command.Flags().StringVar(&directory, "directory", "", "at a site: write its edits to this `directory`")
	return a.reporting(command)
}

func printExport(out io.Writer, result engine.Export) {
	for _, path := range result.Bundles {
		fmt.Fprintln(out, "Wrote", pg.Printable(path))
	}
	fmt.Fprintln(out, humanize.Comma(int64(result.Edits)), "edits exported")
}

func (a *app) importCommand() *cobra.Command {
	var database string
	var newStream bool
	command := &cobra.Command{
		Use:   "import PATH --database NAME",
		Short: "Apply a bundle, or a folder of them",
		Long:  "Apply each next bundle in one transaction: at a site the source's rows, and at the source a site's edits. It exits 1 if one is missing.",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if database == "" {
				return fmt.Errorf("name the database to write, as in --database site with %s set to its URL", pg.EnvVar("site"))
			}
			name, err := spec.ParseDatabaseName(database)
			if err != nil {
				return err
			}
			result, err := a.engine.Import(command.Context(), args[0], name, newStream)
			if err != nil && len(result.Applied) == 0 {
				return err
			}
			if len(result.Missing) > 0 {
				err = cmp.Or(err, errAttention)
			}
			return errors.Join(report(a, result, printImport), err)
		},
	}
	command.Flags().StringVar(&database, "database", "", "the database to write, by its `name`")
	command.Flags().BoolVar(&newStream, "new-stream", false, "let the bundles take over tables that came from another policy")
	return a.reporting(command)
}

func printImport(out io.Writer, result engine.Import) {
	var rows [][]string
	for _, f := range result.Applied {
		note := ""
		if f.Taken+f.Saved > 0 {
			note = fmt.Sprintf("%s edits taken, %s in replication.conflicts", humanize.Comma(f.Taken), humanize.Comma(f.Saved))
		}
		rows = append(rows, []string{f.File, humanize.Comma(f.Inserted), humanize.Comma(f.Updated), humanize.Comma(f.Deleted), note})
	}
	if len(rows) > 0 {
		grid(out, []string{"BUNDLE", "INSERTED", "UPDATED", "DELETED", "NOTE"}, rows)
	}
	fmt.Fprintf(out, "%d applied, %d already here\n", len(result.Applied), result.Duplicates)
	for _, name := range result.Missing {
		fmt.Fprintf(out, "Later bundles wait for %s. Bring that file, or have its writer export a baseline with --full\n", name)
	}
}
