package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
)

// Leftover is something on a source that no catalog within reach knows of.
type Leftover struct {
	Database string `json:"database"`
	capture.Installation
	// Abandoned says that its policy's own catalog was asked, or that the caller vouched for it. Otherwise it may be in use.
	Abandoned bool `json:"abandoned"`
	Removed   bool `json:"removed"`
}

// Cleanup finds the leftovers in all defined databases and, unless dryRun is set, removes those that are abandoned.
// vouched lists the UIDs of policies whose targets are gone for good.
func Cleanup(ctx context.Context, dbs *pg.Databases, vouched []string, dryRun bool) ([]Leftover, error) {
	leftovers := []Leftover{}
	var errs []error
	// One database may have several names.
	names := map[string]string{}
	for _, name := range dbs.Names() {
		errs = append(errs, dbs.With(ctx, name, func(conn *pg.Conn) error {
			server, err := read.Describe(ctx, conn)
			if err != nil || names[server.Identity] != "" {
				return err
			}
			names[server.Identity] = name
			found, err := capture.Installations(ctx, conn)
			for _, installation := range found {
				leftovers = append(leftovers, Leftover{Database: name, Installation: installation})
			}
			return err
		}))
	}
	// Catalogs are read second: a definition is stored before anything is installed for it.
	var known, asked []string
	for identity, name := range names {
		errs = append(errs, dbs.With(ctx, name, func(conn *pg.Conn) error {
			owners, err := catalog.Catalog{Conn: conn}.Consumers(ctx)
			if known = append(known, owners...); err == nil {
				asked = append(asked, catalog.UIDPrefix(identity))
			}
			return err
		}))
	}
	leftovers = slices.DeleteFunc(leftovers, func(l Leftover) bool { return slices.Contains(known, l.Owner()) })
	for _, uid := range vouched {
		if !slices.ContainsFunc(leftovers, func(l Leftover) bool { return strings.EqualFold(l.PolicyUID, uid) }) {
			return nil, fmt.Errorf("%q is not the UID of a policy with leftovers. Run cleanup --dry-run to list them", uid)
		}
	}
	for i := range leftovers {
		l := &leftovers[i]
		l.Abandoned = slices.Contains(known, l.PolicyUID) || slices.ContainsFunc(slices.Concat(asked, vouched), func(start string) bool { return strings.HasPrefix(l.PolicyUID, strings.ToLower(start)) })
		if l.Abandoned && !dryRun {
			err := dbs.With(ctx, l.Database, func(conn *pg.Conn) error { return l.Remove(ctx, conn) })
			l.Removed, errs = err == nil, append(errs, err)
		}
	}
	return leftovers, errors.Join(errs...)
}
