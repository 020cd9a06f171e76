package schema

import (
	"context"
	"fmt"

	"github.com/jackc/pgerrcode"

	"terraform-provider-replication/internal/pg"
)

// AssumePrivileges is for a role that only plans, and so can say nothing of the role that replicates. r may be nil.
func (r *Relation) AssumePrivileges() {
	if r != nil {
		r.Owned, r.Usable, r.Readable, r.Writable, r.RowSecurity = true, true, true, true, false
	}
}

// CheckRead fails if the role could not read every row.
func (r *Relation) CheckRead() error {
	switch {
	case !r.Usable:
		return r.denied("use schema "+pg.Spell(r.Name.Schema), "USAGE ON SCHEMA "+pg.Spell(r.Name.Schema))
	case !r.Readable:
		return r.denied("read "+r.Name.String(), "SELECT ON "+r.Name.String())
	case r.RowSecurity:
		return fmt.Errorf("row-level security on database %q may hide rows of %s from role %s. Connect as the table's owner, or run there: ALTER ROLE %[3]s BYPASSRLS",
			r.Database, r.Name, r.Role)
	}
	return nil
}

// CheckWrite fails if the role could not read and change every row.
func (r *Relation) CheckWrite() error {
	for _, leaf := range r.Leaves() {
		if leaf.Unlogged {
			return fmt.Errorf("%s on database %q is unlogged, so a crash would empty it unnoticed. Run there: ALTER TABLE %[1]s SET LOGGED", leaf.Name, r.Database)
		}
	}
	return r.CheckChange()
}

// CheckChange is CheckWrite for a table whose rows are not ours to keep.
func (r *Relation) CheckChange() error {
	if r.Usable && (!r.Writable || !r.Readable) {
		return r.denied("write "+r.Name.String(), "SELECT, INSERT, UPDATE, DELETE ON "+r.Name.String())
	}
	return r.CheckRead()
}

func (r *Relation) denied(action, grant string) error {
	return fmt.Errorf("role %s may not %s on database %q. Run there: GRANT %s TO %[1]s", r.Role, action, r.Database, grant)
}

// Quiet keeps the relation's foreign keys and ordinary triggers from firing until the transaction ends.
// The source has already checked the one and run the other.
func (r *Relation) Quiet(ctx context.Context, conn *pg.Conn) error {
	if !r.Triggered() {
		return nil
	}
	err := conn.Run(ctx, `select set_config('session_replication_role', 'replica', true)
		where current_setting('session_replication_role') <> 'replica'`)
	if pg.Code(err) == pgerrcode.InsufficientPrivilege {
		return fmt.Errorf("%s on database %q has foreign keys or triggers, and role %s may not suspend them. "+
			"Run there: GRANT SET ON PARAMETER session_replication_role TO %[3]s (on PostgreSQL 14: ALTER ROLE %[3]s SET session_replication_role = replica)",
			r.Name, r.Database, r.Role)
	}
	return err
}

// Empty reports whether the relation has no row.
func (r *Relation) Empty(ctx context.Context, conn *pg.Conn) (empty bool, err error) {
	err = conn.QueryRow(ctx, "select not exists (select from "+r.From()+")").Scan(&empty)
	return empty, err
}
