package pg

import (
	"context"
	_ "embed"
	"fmt"
	"time"
)

// OwnSchema holds everything that we put in a database.
const OwnSchema = "replication"

// The comment tells a schema that we made from one that an administrator made for us.
const ownSchemaComment = "Managed by terraform-provider-replication"

// OwnLock serialises our DDL until the transaction ends. It must be the first lock that
// DDL takes, so that waiting for it holds up no one.
var OwnLock = fmt.Sprintf("set local lock_timeout = '1min'; select pg_advisory_xact_lock(%d); %s", LockKey("schema"), ShortLocks)

//go:embed seclude.sql
var secludeSQL string

// OwnDDL is DDL under OwnLock, which alone may create objects in our schema.
func (c *Conn) OwnDDL(ctx context.Context, fn func() error) error {
	return c.OwnDDLWithin(ctx, DDLPatience, fn)
}

// OwnDDLWithin is OwnDDL for a caller that others are waiting for.
func (c *Conn) OwnDDLWithin(ctx context.Context, patience time.Duration, fn func() error) error {
	return c.Persist(ctx, patience, func() error { return c.between(ctx, "begin; "+OwnLock, secludeSQL+"; commit", fn) })
}

// CheckOwnSchema returns why the role could not create objects in our schema, or nil.
func (c *Conn) CheckOwnSchema(ctx context.Context) (refusal, err error) {
	var database string
	var exists, allowed, readOnly bool
	err = c.QueryRow(ctx, `select current_database(), n.oid is not null,
			coalesce(has_schema_privilege(n.oid, 'create') and has_schema_privilege(n.oid, 'usage'), has_database_privilege(current_database(), 'create')),
			current_setting('transaction_read_only')::bool
		from (select to_regnamespace('replication')::oid) n (oid)`).Scan(&database, &exists, &allowed, &readOnly)
	switch {
	case err != nil:
		return nil, err
	case readOnly:
		return fmt.Errorf("database %q is read-only. Connect to the primary server, with a role that may write", c.Database), nil
	case allowed:
		return nil, nil
	case exists:
		return fmt.Errorf("role %s may not use schema replication on database %q. Run there: GRANT USAGE, CREATE ON SCHEMA replication TO %[1]s", c.Role(), c.Database), nil
	}
	return fmt.Errorf("role %s may not create schema replication on database %q. Run there: GRANT CREATE ON DATABASE %s TO %[1]s", c.Role(), c.Database, Ident(database)), nil
}

// CreateOwnSchema creates our schema if it is absent. It runs inside OwnDDL.
func (c *Conn) CreateOwnSchema(ctx context.Context) error {
	refusal, err := c.CheckOwnSchema(ctx)
	if refusal != nil {
		return refusal
	}
	if err != nil {
		return err
	}
	// IF NOT EXISTS would demand the privilege to create it even when it exists.
	return c.Run(ctx, `do $$ begin
		if not exists (select from pg_namespace where nspname = 'replication') then
			create schema replication;
			comment on schema replication is '`+ownSchemaComment+`';
		end if;
	end $$`)
}

// DropOwnSchema drops our schema if we made it and it is empty. It runs inside OwnDDL.
func (c *Conn) DropOwnSchema(ctx context.Context) error {
	return c.Run(ctx, `do $$ begin
		if exists (select from pg_namespace n where nspname = 'replication' and pg_has_role(nspowner, 'usage')
			and obj_description(oid, 'pg_namespace') = '`+ownSchemaComment+`'
			and not exists (select from pg_depend where refclassid = 'pg_namespace'::regclass and refobjid = n.oid and deptype = 'n'))
		then
			drop schema replication;
		end if;
	end $$`)
}
