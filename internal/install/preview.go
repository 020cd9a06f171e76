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
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/scope"
	"terraform-provider-replication/internal/spec"
)

// previewing runs fn as if a policy were stored as planned. exists says whether one of its name is.
func previewing(ctx context.Context, dbs *pg.Databases, p spec.Policy, fn func(e *Ends, exists bool) error) error {
	return WithPair(ctx, dbs, catalog.Policy{Spec: p}, func(e *Ends) error {
		installed, err := e.Catalog.Exists(ctx)
		if err != nil {
			return err
		}
		stored, err := e.Catalog.Policy(ctx, p.Name)
		if _, absent := errors.AsType[*catalog.NotFoundError](err); err != nil && !absent {
			return err
		}
		if stored.UID == "" || p.SourceGeneration > stored.Spec.SourceGeneration {
			server, err := read.Describe(ctx, e.Source)
			if err != nil {
				return err
			}
			stored.SourceIdentity, stored.Halted = server.Identity, ""
		}
		e.Policy, e.planning, e.bare = stored, true, !installed
		e.Policy.Spec = p
		return fn(e, stored.UID != "")
	})
}

// PreviewPolicy returns why an apply would refuse a policy. It only reads.
func PreviewPolicy(ctx context.Context, dbs *pg.Databases, p spec.Policy, create bool) error {
	return previewing(ctx, dbs, p, func(e *Ends, exists bool) error {
		if exists && create {
			return policyExists(p)
		}
		if e.bare {
			if refusal, err := e.Target.CheckOwnSchema(ctx); refusal != nil || err != nil {
				return cmp.Or(err, refusal)
			}
		}
		return e.checkPolicy(ctx)
	})
}

// PreviewTable returns what an apply would install on the source, or why it would refuse. It only reads, and scans no table.
func PreviewTable(ctx context.Context, dbs *pg.Databases, p spec.Policy, t spec.Table, intent Intent) (installs capture.Installing, err error) {
	err = previewing(ctx, dbs, p, func(e *Ends, _ bool) error {
		installs, err = e.preview(ctx, t, intent)
		return err
	})
	return installs, err
}

func (e *Ends) preview(ctx context.Context, t spec.Table, intent Intent) (installs capture.Installing, err error) {
	var old *catalog.Table
	if !e.bare {
		if old, err = e.Catalog.Table(ctx, e.Policy, t.Target); err != nil {
			return installs, err
		}
	}
	method, err := e.previewMethod(ctx, t, old, intent)
	if err != nil {
		return installs, fmt.Errorf("%s: %w", t.Source, err)
	}
	if old != nil && old.Ready && old.Method == method && old.Spec.InstallWatermark == t.InstallWatermark {
		return installs, nil
	}
	return capture.Installs(method, t), nil
}

func (e *Ends) previewMethod(ctx context.Context, t spec.Table, old *catalog.Table, intent Intent) (spec.Method, error) {
	for _, conn := range []*pg.Conn{e.Source, e.Target} {
		// A role that only plans cannot try what the one that applies will do.
		if reader, err := e.reads(ctx, conn); err != nil {
			return "", err
		} else if reader {
			return e.guessMethod(ctx, t, old)
		}
	}
	s, err := e.check(ctx, t, old, intent)
	if err != nil || e.bundles() {
		return s.Method, err
	}
	return s.Method, e.previewTarget(ctx, s, intent.Memory)
}

func (e *Ends) guessMethod(ctx context.Context, t spec.Table, old *catalog.Table) (spec.Method, error) {
	source, err := schema.Require(ctx, e.Source, t.Source)
	if err != nil || t.Method != spec.Auto {
		return t.Method, err
	}
	key, err := source.Key(t.KeyColumns)
	switch {
	case old != nil && old.Spec.Method == spec.Auto:
		return old.Method, nil
	case len(key) == 0 || !source.IsTable() || t.Mode == spec.Snapshot:
		return spec.FullTable, err
	}
	return spec.Trigger, nil
}

func (e *Ends) previewTarget(ctx context.Context, s capture.Subject, memory Memory) error {
	targets, claims, err := e.inspectTargets(ctx, s.Spec.Target)
	if err != nil {
		return err
	}
	target, claim := targets[0], claims[0]
	if known, ok := memory.Claims[s.Spec.Target.String()]; ok && claim == nil && target != nil && known.Relation == target.OID {
		claim = &known
	}
	if claim == nil {
		if _, err := e.checkUnused(ctx, s.Spec, target); err != nil {
			return err
		}
	}
	changes, after, err := schema.TargetChanges(ctx, e.Target, s.Shape, target, authority(claim))
	if err != nil {
		return err
	}
	for _, change := range changes {
		if allowed, err := change.Allowed(ctx, e.Target); err != nil {
			return err
		} else if !allowed || change.Alters && !target.Owned {
			return e.denied(change)
		}
	}
	if after == nil {
		return nil
	}
	// Until its columns are there, update_where cannot be tried on them.
	if len(changes) > 0 {
		s.Shape.Spec.UpdateWhere = ""
	}
	return e.Target.Tx(ctx, func() error {
		_, err := e.checkTarget(ctx, s.Shape, after, claim != nil && claim.Made)
		return err
	})
}

// Reach words how a planned policy bears on tables. An absent table gives an error.
func Reach(ctx context.Context, dbs *pg.Databases, p spec.Policy, tables ...spec.Table) (lines []string, err error) {
	if len(p.Restrictions)+len(p.Parameters) == 0 {
		return nil, nil
	}
	err = dbs.With(ctx, p.Source, func(conn *pg.Conn) error {
		graph, err := scope.Load(ctx, conn, p.Scoping)
		if err != nil {
			return err
		}
		for _, t := range tables {
			source, err := schema.Require(ctx, conn, t.Source)
			if err != nil {
				return err
			}
			_, reached, err := reach(graph, p, t, source)
			if err != nil {
				return err
			}
			lines = mergeLines(lines, reached.Lines)
		}
		return nil
	})
	return lines, err
}

func mergeLines(lines, more []string) []string {
	for _, line := range more {
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}
