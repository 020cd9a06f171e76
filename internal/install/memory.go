package install

import (
	"context"
	"maps"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/spec"
)

// Memory is what Terraform state keeps besides attributes, so that a catalog that is lost can be made again.
type Memory struct {
	// Target is the identity of the database that the rest is about.
	Target string `json:"target,omitempty"`

	UID            string `json:"uid,omitempty"`
	SourceIdentity string `json:"source_identity,omitempty"`
	Generation     int64  `json:"generation,omitempty"`
	Halted         string `json:"halted,omitempty"`
	// Claims is by target table.
	Claims map[string]catalog.Claim `json:"claims,omitempty"`
	// Force is the policy's force_destroy, which a table cannot look up when the target is out of reach.
	Force bool `json:"force,omitempty"`
}

// MissingCause is the drift of a resource whose definition the catalog has lost.
const MissingCause = "its definition is missing from the catalog"

// Holds reports whether the memory is about the database that a name now reaches.
func (m Memory) Holds(ctx context.Context, dbs *pg.Databases, database string) (holds bool, err error) {
	err = dbs.With(ctx, database, func(conn *pg.Conn) error {
		holds, err = m.holds(ctx, conn)
		return err
	})
	return holds, err
}

func (m Memory) holds(ctx context.Context, conn *pg.Conn) (bool, error) {
	if m.Target == "" {
		return false, nil
	}
	server, err := read.Describe(ctx, conn)
	return server.Identity == m.Target, err
}

// remember updates a memory. A claim that the catalog has lost is kept.
func remember(ctx context.Context, conn *pg.Conn, old Memory, policy catalog.Policy, bound []Bound) (Memory, error) {
	server, err := read.Describe(ctx, conn)
	m := Memory{
		Target: server.Identity, UID: policy.UID, SourceIdentity: policy.SourceIdentity, Generation: policy.Spec.SourceGeneration,
		Halted: policy.Halted, Force: policy.Spec.ForceDestroy, Claims: map[string]catalog.Claim{},
	}
	if old.Target == m.Target {
		maps.Copy(m.Claims, old.Claims)
	}
	for _, b := range bound {
		if b.Claim == nil {
			continue
		}
		claim := catalog.Claim{Relation: b.Claim.Relation, Made: b.Claim.Made, Layout: b.Layout}
		// Only where columns are hidden does it matter which was which.
		if len(b.Spec.Columns)+len(b.Spec.ExcludeColumns)+len(b.Spec.Masks) == 0 {
			claim.Layout.Columns = nil
		}
		m.Claims[b.Spec.Target.String()] = claim
	}
	return m, err
}

// Remember returns the memory of a policy and some of its tables.
func Remember(ctx context.Context, dbs *pg.Databases, id spec.PolicyID, old Memory, targets ...pg.Name) (m Memory, err error) {
	err = dbs.With(ctx, id.Database, func(conn *pg.Conn) error {
		e := Ends{Target: conn, Catalog: catalog.Catalog{Conn: conn}}
		policy, err := e.Catalog.Policy(ctx, id.Name)
		if err != nil {
			return err
		}
		e.Policy = policy
		_, claims, err := e.inspectTargets(ctx, targets...)
		if err != nil {
			return err
		}
		var bound []Bound
		for i, target := range targets {
			t, err := e.Catalog.Table(ctx, e.Policy, target)
			if err != nil {
				return err
			}
			if t != nil {
				bound = append(bound, Bound{Subject: capture.Subject{Table: *t}, Claim: claims[i]})
			}
		}
		m, err = remember(ctx, conn, old, policy, bound)
		return err
	})
	return m, err
}

// reclaim restores the claim on the very table that the memory knows to be ours.
func (e *Ends) reclaim(ctx context.Context, target pg.Name, m Memory) error {
	claim, ok := m.Claims[target.String()]
	if !ok {
		return nil
	}
	if holds, err := m.holds(ctx, e.Target); err != nil || !holds {
		return err
	}
	targets, claims, err := e.inspectTargets(ctx, target)
	if err != nil || claims[0] != nil || targets[0] == nil || targets[0].OID != claim.Relation {
		return err
	}
	return e.Catalog.AddClaim(ctx, claim)
}
