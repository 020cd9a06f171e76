package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/spec"
)

// Policy is a stored policy.
type Policy struct {
	UID            string
	Spec           spec.Policy
	SourceIdentity string
	Halted         string
}

// Lock names the advisory lock that keeps runs, and changes to what they read, from overlapping.
func (p Policy) Lock() string { return "policy/" + p.UID }

const selectPolicies = "select id::text, definition, source_identity, halted from replication.policies "

// Policy reads one policy, or returns a *NotFoundError.
func (c Catalog) Policy(ctx context.Context, name string) (Policy, error) {
	policies, err := c.policies(ctx, name)
	if err != nil {
		return Policy{}, err
	}
	if len(policies) == 0 {
		return Policy{}, &NotFoundError{fmt.Sprintf("policy %q", name), c.Conn.Database}
	}
	// The catalog is where it was found, whatever that database was called at the time.
	policies[0].Spec.Target = c.Conn.Database
	return policies[0], nil
}

// Policies reads every policy, in order of name.
func (c Catalog) Policies(ctx context.Context) ([]Policy, error) { return c.policies(ctx, "") }

func (c Catalog) policies(ctx context.Context, name string) ([]Policy, error) {
	if exists, err := c.Exists(ctx); err != nil || !exists {
		return nil, err
	}
	rows, _ := c.Conn.Query(ctx, selectPolicies+"where $1 in (name, '') order by name", name)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Policy])
}

// ErrExists says that a name is taken.
var ErrExists = errors.New("already exists")

// AddPolicy stores a new policy, or returns ErrExists.
func (c Catalog) AddPolicy(ctx context.Context, p spec.Policy, sourceIdentity string) error {
	tag, err := c.Conn.Exec(ctx, `insert into replication.policies (name, definition, source_identity)
		values ($1, $2, $3) on conflict do nothing`, p.Name, p, sourceIdentity)
	if err == nil && tag.RowsAffected() == 0 {
		return ErrExists
	}
	return err
}

// SavePolicy overwrites a stored policy.
func (c Catalog) SavePolicy(ctx context.Context, p Policy) error {
	_, err := c.Conn.Exec(ctx, "update replication.policies set definition = $2, source_identity = $3, halted = $4 where id = $1",
		p.UID, p.Spec, p.SourceIdentity, p.Halted)
	return err
}

// Halt refuses further runs of a policy.
func (c Catalog) Halt(ctx context.Context, p Policy, reason string) error {
	_, err := c.Conn.Exec(ctx, "update replication.policies set halted = $2 where id = $1", p.UID, reason)
	return err
}

// RemovePolicy deletes a policy with its tables and positions.
func (c Catalog) RemovePolicy(ctx context.Context, p Policy) error {
	_, err := c.Conn.Exec(ctx, "delete from replication.policies where id = $1", p.UID)
	return err
}

// Refresh reads a policy again, and returns a *NotFoundError if it is gone.
func (c Catalog) Refresh(ctx context.Context, p *Policy) error {
	rows, _ := c.Conn.Query(ctx, selectPolicies+"where id = $1", p.UID)
	fresh, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Policy])
	if errors.Is(err, pgx.ErrNoRows) {
		return &NotFoundError{fmt.Sprintf("policy %q", p.Spec.Name), c.Conn.Database}
	}
	if err == nil {
		*p = fresh
		p.Spec.Target = c.Conn.Database
	}
	return err
}
