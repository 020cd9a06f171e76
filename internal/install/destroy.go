package install

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/spec"
)

// Removal is what a destroy knows.
type Removal struct {
	// Force lets it succeed though an end cannot be reached. So does the policy's force_destroy.
	Force bool
	// DropTarget drops the target table, which otherwise stays with its rows and our claim.
	DropTarget bool
}

// ForcedError says that a destroy counts as done, and left something where it could not reach.
type ForcedError struct{ Cause error }

func (e *ForcedError) Error() string {
	return pg.Cause(e.Cause.Error()) + ". What is installed there stays. If the source comes back, or is still in use, run the cleanup command"
}

// removing runs fn on a policy, to which a missing one is no error. Under force, Source is nil if it cannot be used.
func removing(ctx context.Context, dbs *pg.Databases, id spec.PolicyID, r Removal, fn func(*Ends) error) error {
	policy, err := Find(ctx, dbs, id)
	if _, gone := errors.AsType[*catalog.NotFoundError](err); gone {
		return nil
	}
	if err == nil {
		err = With(ctx, dbs, policy, func(e *Ends) error {
			// With a wrong URL there would seem to be nothing to remove, and the true source would keep it all.
			server, err := read.Describe(ctx, e.Source)
			if err == nil && server.Identity != e.Policy.SourceIdentity {
				err = e.CheckSource(server)
			}
			if err != nil {
				return err
			}
			return fn(e)
		})
	}
	if _, wrong := errors.AsType[*SourceError](err); !wrong && !pg.Unreachable(err) {
		return err
	}
	if !r.Force && !policy.Spec.ForceDestroy {
		return fmt.Errorf("%w. If it is gone for good, apply force_destroy = true on the policy first", err)
	}
	if policy.UID != "" {
		err := dbs.With(ctx, id.Database, func(conn *pg.Conn) error {
			return fn(&Ends{Policy: policy, Target: conn, Catalog: catalog.Catalog{Conn: conn}})
		})
		if err != nil {
			return err
		}
	}
	return &ForcedError{err}
}

// DeleteTable removes what a table put on the source, and its definition.
func DeleteTable(ctx context.Context, dbs *pg.Databases, id spec.TableID, r Removal) error {
	return removing(ctx, dbs, id.Policy, r, func(e *Ends) error { return e.Remove(ctx, id.Target, r.DropTarget, nil) })
}

// DeletePolicy removes a policy, with whatever a failed create or a lost catalog left behind.
func DeletePolicy(ctx context.Context, dbs *pg.Databases, p spec.Policy, memory Memory) error {
	found := false
	err := removing(ctx, dbs, p.ID(), Removal{Force: p.ForceDestroy}, func(e *Ends) error {
		found = true
		if err := e.removeAll(ctx, nil); err != nil {
			return err
		}
		if e.Source != nil {
			if err := purge(ctx, e.Source, e.Policy.UID); err != nil {
				return err
			}
		}
		if err := e.Catalog.RemovePolicy(ctx, e.Policy); err != nil {
			return err
		}
		if err := errors.Join(e.Catalog.SweepClaims(ctx), e.Catalog.Share(ctx, e.Policy.Spec.ReaderRoles)); err != nil || !e.bundles() {
			return err
		}
		return e.Catalog.Uninstall(ctx)
	})
	if err != nil || found {
		return err
	}
	if holds, err := memory.Holds(ctx, dbs, p.Target); err != nil || !holds {
		return err
	}
	if err = dbs.With(ctx, p.Source, func(conn *pg.Conn) error { return purge(ctx, conn, memory.UID) }); pg.Unreachable(err) && p.ForceDestroy {
		return &ForcedError{err}
	}
	return err
}

func purge(ctx context.Context, source *pg.Conn, uid string) error {
	found, err := capture.Installations(ctx, source)
	for _, installation := range found {
		if err == nil && installation.PolicyUID == uid {
			err = installation.Remove(ctx, source)
		}
	}
	return err
}
