// Package engine orchestrates the one path: nominate, read, write, commit. The provider, the commands and
// the worker all call it. It imports install and the packages below it.
package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/progress"
	"terraform-provider-replication/internal/spec"
)

// Engine is the runtime. It is safe for concurrent use.
type Engine struct {
	Databases *pg.Databases
	Progress  progress.Reporter
	// Helped says that workers will call HelpLoad, so a load need not open readers of its own.
	Helped bool
}

func (e Engine) inCatalog(ctx context.Context, policy catalog.Policy, fn func(catalog.Catalog) error) error {
	return e.Databases.With(ctx, policy.Spec.Target, func(conn *pg.Conn) error { return fn(catalog.Catalog{Conn: conn}) })
}

// Policies lists the policies of every defined database, by id.
// If some databases cannot be read it returns the others' policies with the error.
func (e Engine) Policies(ctx context.Context) ([]catalog.Policy, error) {
	if err := e.Databases.Check(spec.DefaultSource, spec.DefaultTarget); err != nil {
		return nil, err
	}
	names := e.Databases.Names()
	found, errs := make([][]catalog.Policy, len(names)), make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() {
			errs[i] = e.Databases.With(ctx, name, func(conn *pg.Conn) (err error) {
				found[i], err = catalog.Catalog{Conn: conn}.Policies(ctx)
				return err
			})
		})
	}
	group.Wait()
	return slices.Concat(found...), errors.Join(errs...)
}

// Resolve finds a policy by its id, or by its name in any defined database.
func (e Engine) Resolve(ctx context.Context, text string) (catalog.Policy, error) {
	if strings.Contains(text, "/") {
		id, err := spec.ParsePolicyID(text)
		if err != nil {
			return catalog.Policy{}, err
		}
		return install.Find(ctx, e.Databases, id)
	}
	name, err := spec.ParsePolicyName(text)
	if err != nil {
		return catalog.Policy{}, err
	}
	all, err := e.Policies(ctx)
	named := slices.DeleteFunc(slices.Clone(all), func(p catalog.Policy) bool { return p.Spec.Name != name })
	switch {
	case len(named) == 1:
		return named[0], nil
	case len(named) > 1:
		return catalog.Policy{}, fmt.Errorf("%q names several policies. Use one of the ids %q", name, ids(named))
	case err != nil:
		return catalog.Policy{}, err
	case len(all) > 0:
		return catalog.Policy{}, fmt.Errorf("there is no policy %q. Use one of %q", name, ids(all))
	}
	return catalog.Policy{}, fmt.Errorf("there is no policy %q in the databases %q. Run terraform apply, or define its target under the name that the policy gives it, as in %s",
		name, e.Databases.Names(), pg.EnvVar(spec.DefaultTarget))
}

func ids(policies []catalog.Policy) []string {
	list := make([]string, len(policies))
	for i, p := range policies {
		list[i] = p.Spec.ID().String()
	}
	return list
}

// pick returns the tables that names mean, by target table or else by source table. No names means all.
func pick(tables []catalog.Table, names []pg.Name) ([]catalog.Table, error) {
	if len(names) == 0 {
		return tables, nil
	}
	picked := map[int64]bool{}
	for _, name := range names {
		isTarget := slices.ContainsFunc(tables, func(t catalog.Table) bool { return t.Spec.Target == name })
		found := false
		for _, t := range tables {
			if t.Spec.Target == name || !isTarget && t.Spec.Source == name {
				picked[t.ID], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("%s is not one of the policy's tables. The status command lists them", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(tables), func(t catalog.Table) bool { return !picked[t.ID] }), nil
}
