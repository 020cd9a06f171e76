package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

const schemaParallelism = 5

// ApplySchema applies each table that a schema stands for and that needs it, and removes those that it no longer does.
// It returns the patterns that match no table. Whatever stops it, calling it again resumes.
func (e Engine) ApplySchema(ctx context.Context, id spec.PolicyID, definition spec.Schema, intent install.Intent) (unmatched []spec.Pattern, err error) {
	policy, err := install.Find(ctx, e.Databases, id)
	if err != nil {
		return nil, err
	}
	var s catalog.Schema
	var work []spec.Table
	err = install.With(ctx, e.Databases, policy, func(ends *install.Ends) error {
		var old spec.Schema
		if s, old, err = ends.DefineSchema(ctx, definition, intent.Create); err != nil {
			return err
		}
		resolved, err := ends.Resolve(ctx, s)
		if err != nil {
			return err
		}
		// A table whose own resource, and so whose masks, this very apply removes must first show in a plan.
		takesAll := intent.Create || !reflect.DeepEqual(old.Patterns, definition.Patterns) || old.Source == ""
		unmatched, work = resolved.Unmatched, slices.DeleteFunc(resolved.New, func(t spec.Table) bool {
			return !takesAll && !slices.Contains(intent.Drift, pg.Printable(install.NewTableCause(t)))
		})
		for i, t := range resolved.Kept {
			if now := definition.Table(t.Spec.Source.Table); intent.Create || len(resolved.Causes[i]) > 0 || resolved.Rescoped[i] || !reflect.DeepEqual(now, t.Spec) {
				work = append(work, now)
			}
		}
		for _, t := range resolved.Surplus {
			if err := ends.Remove(ctx, t.Spec.Target, false, &s); err != nil {
				return fmt.Errorf("%s: %w", t.Spec.Source, err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("schema %s: %w", pg.Spell(definition.Source), err)
	}
	if err := e.applyEach(ctx, id, work, s.ID, intent); err != nil {
		return nil, err
	}
	s.Complete = true
	return unmatched, e.inCatalog(ctx, policy, func(c catalog.Catalog) error { return c.SaveSchema(ctx, policy, &s) })
}

// applyEach lets the other tables go on when one fails.
func (e Engine) applyEach(ctx context.Context, id spec.PolicyID, tables []spec.Table, schemaID int64, intent install.Intent) error {
	var group errgroup.Group
	group.SetLimit(schemaParallelism)
	errs := make([]error, len(tables))
	for i, t := range tables {
		own := install.Intent{Schema: schemaID, Memory: intent.Memory, Began: intent.Began}
		for _, cause := range intent.Drift {
			if rest, ok := strings.CutPrefix(cause, pg.Printable(t.Source.String())+": "); ok {
				own.Drift = append(own.Drift, rest)
			}
		}
		group.Go(func() error {
			if _, err := e.ApplyTable(ctx, id, t, own); !errors.Is(err, install.ErrOverridden) {
				errs[i] = err
			}
			return nil
		})
		if ctx.Err() != nil {
			break
		}
	}
	_ = group.Wait()
	return cmp.Or(errors.Join(errs...), ctx.Err())
}
