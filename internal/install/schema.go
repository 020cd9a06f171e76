package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// Resolution is the tables that a schema stands for.
type Resolution struct {
	// Kept and Surplus are stored already. The source has only those of Kept, and of New.
	Kept, Surplus []catalog.Table
	New           []spec.Table
	// Unmatched lists the patterns that no table has.
	Unmatched []spec.Pattern
	// Causes has the drift of each of Kept.
	Causes [][]string
	// Rescoped says of each that the policy's restrictions have changed for it.
	Rescoped []bool
	bound    []Bound
}

// NewTableCause is how a plan shows a table that a schema will take on.
func NewTableCause(t spec.Table) string { return t.Source.String() + ": it is not yet replicated" }

// Resolve matches a schema against the source and the catalog. It only reads.
func (e *Ends) Resolve(ctx context.Context, s catalog.Schema) (r Resolution, err error) {
	names, err := schema.Tables(ctx, e.Source, s.Spec.Source)
	if err != nil {
		return r, err
	}
	var stored []catalog.Table
	if e.Policy.UID != "" {
		if stored, err = e.Catalog.Tables(ctx, e.Policy); err != nil {
			return r, err
		}
	}
	overridden, wanted := map[pg.Name]bool{}, map[pg.Name]bool{}
	taken := map[pg.Name]bool{}
	for _, t := range stored {
		overridden[t.Spec.Source] = overridden[t.Spec.Source] || t.SchemaID == 0
		taken[t.Spec.Target] = true
	}
	for _, name := range names {
		if t := s.Spec.Table(name.Table); s.Spec.Choose(name.Table) && !overridden[name] {
			if wanted[name] = true; !taken[t.Target] {
				r.New = append(r.New, t)
			}
		}
	}
	for _, t := range stored {
		switch {
		case s.ID == 0 || t.SchemaID != s.ID:
		case wanted[t.Spec.Source]:
			r.Kept = append(r.Kept, t)
		default:
			r.Surplus = append(r.Surplus, t)
		}
	}
	for _, pattern := range slices.Concat(s.Spec.Include, s.Spec.Exclude) {
		if !slices.ContainsFunc(names, func(name pg.Name) bool { return pattern.Matches(name.Table) }) {
			r.Unmatched = append(r.Unmatched, pattern)
		}
	}
	if len(r.Kept) > 0 {
		r.Causes, r.bound, err = e.drift(ctx, r.Kept...)
	}
	r.Rescoped = make([]bool, len(r.Kept))
	for i, b := range r.bound {
		r.Rescoped[i] = b.Shape != nil && !slices.Equal(b.Shape.Layout.Reach.Lines, b.Layout.Reach.Lines)
	}
	return r, err
}

// ReadSchema is ReadTable for a schema.
func ReadSchema(ctx context.Context, dbs *pg.Databases, id spec.SchemaID, memory Memory) (s catalog.Schema, r Reading, err error) {
	err = planning(ctx, dbs, id.Policy, func(e *Ends) error {
		if s, err = e.Catalog.Schema(ctx, e.Policy, id.Target); err != nil || s.ID == 0 {
			return cmp.Or[error](err, &catalog.NotFoundError{What: fmt.Sprintf("schema %s of policy %q", pg.Spell(id.Target), id.Policy.Name), Database: id.Policy.Database})
		}
		resolved, err := e.Resolve(ctx, s)
		if _, gone := errors.AsType[*schema.NoSchemaError](err); gone {
			r.Drift, err = []string{"the source schema is missing"}, nil
		}
		if err != nil {
			return err
		}
		r.Tables = slices.Concat(resolved.Kept, resolved.Surplus)
		for _, t := range resolved.New {
			r.Drift = append(r.Drift, NewTableCause(t))
		}
		for _, t := range resolved.Surplus {
			r.Drift = append(r.Drift, t.Spec.Source.String()+": it is gone from the source or has a resource of its own, and apply will stop replicating it")
		}
		for i, t := range resolved.Kept {
			r.Scope = mergeLines(r.Scope, t.Layout.Reach.Lines)
			if t.Spec.Method != s.Spec.Method || t.Spec.Mode != s.Spec.Mode {
				resolved.Causes[i] = append(resolved.Causes[i], "its method or mode is not the schema's")
			}
			for _, cause := range resolved.Causes[i] {
				r.Drift = append(r.Drift, t.Spec.Source.String()+": "+cause)
			}
		}
		r.Memory, err = remember(ctx, e.Target, memory, e.Policy, resolved.bound)
		return err
	})
	return s, r, err
}

// DefineSchema stores a schema, and returns it with the definition that it had before.
func (e *Ends) DefineSchema(ctx context.Context, definition spec.Schema, create bool) (s catalog.Schema, old spec.Schema, err error) {
	if s, err = e.checkSchema(ctx, definition, create); err != nil {
		return s, old, err
	}
	old, s.Spec = s.Spec, definition
	err = e.Catalog.SaveSchema(ctx, e.Policy, &s)
	return s, old, err
}

func (e *Ends) checkSchema(ctx context.Context, definition spec.Schema, create bool) (s catalog.Schema, err error) {
	if e.Policy.UID != "" {
		if s, err = e.Catalog.Schema(ctx, e.Policy, definition.Target); err != nil {
			return s, err
		}
	}
	if create && s.Complete {
		return s, fmt.Errorf("policy %q already replicates a schema into %s. Choose another target_schema or policy, or import it with the id %q",
			e.Policy.Spec.Name, pg.Spell(definition.Target), spec.SchemaID{Policy: e.Policy.Spec.ID(), Target: definition.Target})
	}
	_, err = schema.Tables(ctx, e.Source, definition.Source)
	return s, err
}

// PreviewSchema is PreviewTable for the tables that a schema would take on. installs has those of each kind of installation.
func PreviewSchema(ctx context.Context, dbs *pg.Databases, p spec.Policy, definition spec.Schema, intent Intent) (installs map[capture.Installing][]string, err error) {
	installs = map[capture.Installing][]string{}
	err = previewing(ctx, dbs, p, func(e *Ends, _ bool) error {
		s, err := e.checkSchema(ctx, definition, intent.Create)
		if err != nil {
			return fmt.Errorf("schema %s: %w", pg.Spell(definition.Source), err)
		}
		s.Spec = definition
		resolved, err := e.Resolve(ctx, s)
		errs := []error{err}
		for _, t := range resolved.New {
			what, err := e.preview(ctx, t, Intent{Create: true, Memory: intent.Memory})
			if errs = append(errs, err); what.Kind != "" {
				installs[what] = append(installs[what], t.Source.String())
			}
			if ctx.Err() != nil {
				break
			}
		}
		return errors.Join(errs...)
	})
	return installs, err
}

// DeleteSchema removes a schema and the tables that it stands for. Their target tables stay.
func DeleteSchema(ctx context.Context, dbs *pg.Databases, id spec.SchemaID, r Removal) error {
	return removing(ctx, dbs, id.Policy, r, func(e *Ends) error {
		s, err := e.Catalog.Schema(ctx, e.Policy, id.Target)
		if err != nil || s.ID == 0 {
			return err
		}
		if err := e.removeAll(ctx, &s); err != nil {
			return err
		}
		return e.Catalog.RemoveSchema(ctx, s)
	})
}
