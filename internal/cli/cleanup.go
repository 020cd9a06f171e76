package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/spec"
)

func (a *app) cleanupCommand() *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use:   "cleanup [UID...]",
		Short: "Remove what abandoned policies left on a source",
		Long: "Remove the triggers, watermarks, slots and publications of policies that their target's catalog no longer has.\n" +
			"Those of a target that is not among the databases are listed and kept. If it is gone for good, name its policy's UID.",
		RunE: func(command *cobra.Command, uids []string) error {
			if err := a.engine.Databases.Check(spec.DefaultSource, spec.DefaultTarget); err != nil {
				return err
			}
			leftovers, err := install.Cleanup(command.Context(), a.engine.Databases, uids, dryRun)
			if err != nil && len(leftovers) == 0 {
				return err
			}
			if slices.ContainsFunc(leftovers, func(l install.Leftover) bool { return l.Abandoned && !l.Removed }) {
				err = cmp.Or(err, errAttention)
			}
			return cmp.Or(report(a, leftovers, printLeftovers), err)
		},
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only list them")
	return a.reporting(command)
}

func printLeftovers(out io.Writer, leftovers []install.Leftover) {
	if len(leftovers) == 0 {
		fmt.Fprintln(out, "There is nothing to clean up.")
		return
	}
	var rows [][]string
	for _, l := range leftovers {
		result := "kept: its target is not among the databases. If that is gone for good, run cleanup " + l.PolicyUID
		if l.Removed {
			result = "removed"
		} else if l.Abandoned {
			result = "abandoned"
		}
		rows = append(rows, []string{l.Database, l.PolicyUID, l.What, result})
	}
	grid(out, []string{"DATABASE", "POLICY", "WHAT", "RESULT"}, rows)
}
