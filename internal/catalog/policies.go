package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// Policy is a stored policy.
type Policy struct {
	UID            string
	Spec           spec.Policy
	SourceIdentity string
	Halted         string
	NextSyncAt     *time.Time
}

// Outlet tells apart the targets whose tables one catalog has. It is empty for the catalog's own database.
func (p Policy) Outlet() string {
	if p.Spec.Directory == "" {
		return ""
	}
	return p.UID
}

// Lock names the advisory lock that keeps runs, and changes to what they read, from overlapping.
func (p Policy) Lock() string { return "policy/" + p.UID }

const selectPolicies = "select id::text, definition, source_identity, halted, next_sync_at from replication.policies "

// Policy reads one policy, or returns a *NotFoundError.
func (c Catalog) Policy(ctx context.Context, name string) (Policy, error) {
	policies, err := c.policies(ctx, "where name = $1", name)
	if err != nil {
		return Policy{}, err
	}
	if len(policies) == 0 {
		return Policy{}, &NotFoundError{What: fmt.Sprintf("policy %q", name), Database: c.Conn.Database}
	}
	// The catalog is where it was found, whatever that database was called at the time.
	policies[0].Spec.Target = c.Conn.Database
	return policies[0], nil
}

// Policies reads, in order of name, the policies that call this database what the connection does.
// One database may be defined under several names.
func (c Catalog) Policies(ctx context.Context) ([]Policy, error) {
	return c.policies(ctx, "where definition ->> 'target' = $1 order by name", c.Conn.Database)
}

func (c Catalog) policies(ctx context.Context, clause, value string) ([]Policy, error) {
	if exists, err := c.Exists(ctx); err != nil || !exists {
		return nil, err
	}
	rows, _ := c.Conn.Query(ctx, selectPolicies+clause, value)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Policy])
}

// NewUID makes the UID of a policy on the database that has an identity.
func NewUID(identity string) string { return UIDPrefix(identity) + uuid.NewString()[8:] }

// UIDPrefix starts every UID that was made on a database. By it a source's leftovers tell which catalog would know of them.
func UIDPrefix(identity string) string { return schema.Sign(identity)[:8] }

// AllPolicies reads every policy, whatever it calls this database.
func (c Catalog) AllPolicies(ctx context.Context) ([]Policy, error) {
	policies, err := c.policies(ctx, "where name <> $1 order by name", "")
	for i, p := range policies {
		if policies[i].Spec.Target = c.Conn.Database; p.Spec.Directory != "" {
			policies[i].Spec.Source = c.Conn.Database
		}
	}
	return policies, err
}

// Consumers lists the UIDs of all policies, and the consumers of all tables.
func (c Catalog) Consumers(ctx context.Context) ([]string, error) {
	policies, err := c.AllPolicies(ctx)
	var names []string
	for _, p := range policies {
		tables, err := c.Tables(ctx, p)
		if err != nil {
			return nil, err
		}
		names = append(names, p.UID)
		for _, t := range tables {
			names = append(names, t.Consumer())
		}
	}
	return names, err
}

// ErrExists says that a name is taken.
var ErrExists = errors.New("already exists")

// AddPolicy stores a new policy, or returns ErrExists.
func (c Catalog) AddPolicy(ctx context.Context, p Policy) error {
	tag, err := c.Conn.Exec(ctx, `insert into replication.policies (name, definition, source_identity, next_sync_at, id, halted)
		values ($1, $2, $3, $4, $5, $6) on conflict do nothing`, p.Spec.Name, p.Spec, p.SourceIdentity, p.NextSyncAt, p.UID, p.Halted)
	if err == nil && tag.RowsAffected() == 0 {
		return ErrExists
	}
	return err
}

// SavePolicy overwrites a stored policy.
func (c Catalog) SavePolicy(ctx context.Context, p Policy) error {
	_, err := c.Conn.Exec(ctx, "update replication.policies set definition = $2, source_identity = $3, halted = $4, next_sync_at = $5 where id = $1",
		p.UID, p.Spec, p.SourceIdentity, p.Halted, p.NextSyncAt)
	return err
}

// SaveDefinition overwrites only a stored policy's attributes.
func (c Catalog) SaveDefinition(ctx context.Context, p Policy) error {
	_, err := c.Conn.Exec(ctx, "update replication.policies set definition = $2 where id = $1", p.UID, p.Spec)
	return err
}

// Halt refuses further runs of a policy.
func (c Catalog) Halt(ctx context.Context, p Policy, reason string) error {
	_, err := c.Conn.Exec(ctx, "update replication.policies set halted = $2 where id = $1", p.UID, reason)
	return err
}

// RemovePolicy deletes a policy with its tables and positions.
func (c Catalog) RemovePolicy(ctx context.Context, p Policy) error {
	_, err := c.Conn.Exec(ctx, "with stream as (delete from replication.streams where id = $1) delete from replication.policies where id = $1", p.UID)
	return err
}

// Refresh reads a policy again, and returns a *NotFoundError if it is gone.
func (c Catalog) Refresh(ctx context.Context, p *Policy) error {
	rows, _ := c.Conn.Query(ctx, selectPolicies+"where id = $1", p.UID)
	fresh, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Policy])
	if errors.Is(err, pgx.ErrNoRows) {
		return &NotFoundError{What: fmt.Sprintf("policy %q", p.Spec.Name), Database: c.Conn.Database}
	}
	if err == nil {
		*p = fresh
		p.Spec.Target = c.Conn.Database
	}
	return err
}
