package pg

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Roles returns those of names that are roles on the server, other than the connected one.
func (c *Conn) Roles(ctx context.Context, names []string) ([]string, error) {
	rows, _ := c.Query(ctx, "select rolname::text from pg_roles where rolname = any($1::name[]) and rolname <> current_user order by 1", names)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// IsOneOf reports whether the connected role has the privileges of any of the named ones.
func (c *Conn) IsOneOf(ctx context.Context, names []string) (is bool, err error) {
	if len(names) > 0 {
		err = c.QueryRow(ctx, "select exists (select from pg_roles where rolname = any($1::name[]) and pg_has_role(oid, 'usage')) and current_setting('is_superuser') = 'off'", names).Scan(&is)
	}
	return is, err
}

// Share grants privileges in our schema to roles, and takes them from the former ones. Roles that do not exist are passed over.
// A former role keeps the use of the schema if it may call request_sync.
func (c *Conn) Share(ctx context.Context, privileges []string, roles, former []string) error {
	var statements []string
	for _, group := range []struct {
		names  []string
		format string
	}{{former, "revoke %s from %s"}, {roles, "grant %s to %s"}} {
		existing, err := c.Roles(ctx, group.names)
		if err != nil {
			return err
		}
		for _, role := range existing {
			for _, privilege := range privileges {
				statements = append(statements, fmt.Sprintf(group.format, privilege, Ident(role)))
			}
			statement := fmt.Sprintf(group.format, "usage on schema replication", Ident(role))
			var requests bool
			if err := c.QueryRow(ctx, "select coalesce(has_function_privilege($1, to_regproc('replication.request_sync'), 'execute'), false)", role).Scan(&requests); err != nil {
				return err
			}
			if !requests || strings.HasPrefix(statement, "grant") {
				statements = append(statements, statement)
			}
		}
	}
	return c.Run(ctx, strings.Join(statements, "; "))
}
