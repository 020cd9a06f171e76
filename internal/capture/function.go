package capture

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// function is a trigger function in our schema, with the triggers that call it.
type function struct {
	name, body string
	definer    bool
	// settings are as pg_proc.proconfig shows them.
	settings []string
	on       *schema.Relation
	// triggers is in order of name.
	triggers []trigger
}

type trigger struct{ suffix, timing, clauses string }

func (f function) signature() string { return "replication." + f.name + "()" }

func (f function) triggerName(t trigger) string { return "replication_" + f.name + "_" + t.suffix }

// installed is what a source has under a function's name.
type installed struct {
	Exists   bool
	Body     string
	Definer  bool
	Settings []string
	// Triggers names those on the table itself, and Firing counts those that always fire, partitions included.
	Triggers []string
	Firing   int
	// Version changes with any DDL on the function or a trigger, even DDL that was undone.
	Version string
}

//go:embed function.sql
var functionSQL string

func inspectFunctions(ctx context.Context, conn *pg.Conn, names []string, relations []uint32) ([]installed, error) {
	rows, _ := conn.Query(ctx, functionSQL, names, relations)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[installed])
}

func (f function) inspect(ctx context.Context, conn *pg.Conn) (installed, error) {
	found, err := inspectFunctions(ctx, conn, []string{f.name}, []uint32{f.on.OID})
	if err != nil {
		return installed{}, err
	}
	return found[0], nil
}

// fault says how the source departs from the function, or is empty. what names it for people.
func (f function) fault(what string, found installed) string {
	var names []string
	for _, t := range f.triggers {
		names = append(names, f.triggerName(t))
	}
	switch {
	case !found.Exists:
		return "the " + what + " function is missing"
	case found.Body != f.body || found.Definer != f.definer || !slices.Equal(found.Settings, append([]string{"search_path=pg_catalog, pg_temp"}, f.settings...)):
		return "the " + what + " function does not match the table"
	case !slices.Equal(found.Triggers, names):
		return "a " + what + " trigger is missing"
	case found.Firing < len(names)*len(f.on.Parts):
		return "a " + what + " trigger is disabled, or not enabled always"
	}
	return ""
}

// install creates or replaces the function and its triggers, inside DDL. The caller has locked the table.
func (f function) install(ctx context.Context, conn *pg.Conn, found installed) error {
	create := []string{"create or replace function", f.signature(), "returns trigger language plpgsql set search_path = pg_catalog, pg_temp"}
	if f.definer {
		create = append(create, "security definer")
	}
	for _, setting := range f.settings {
		name, value, _ := strings.Cut(setting, "=")
		create = append(create, "set", name, "=", pg.Literal(value))
	}
	statements := []string{strings.Join(create, " ") + " as " + pg.Literal(f.body), "revoke all on function " + f.signature() + " from public"}
	for _, name := range found.Triggers {
		statements = append(statements, fmt.Sprintf("drop trigger %s on %s", pg.Ident(name), f.on.Name.SQL()))
	}
	for _, t := range f.triggers {
		statements = append(statements,
			fmt.Sprintf("create or replace trigger %s %s on %s %s execute function %s", f.triggerName(t), t.timing, f.on.Name.SQL(), t.clauses, f.signature()),
			// Otherwise a session in the replica role, such as a subscription's, would write unseen.
			fmt.Sprintf("alter table %s enable always trigger %s", f.on.Name.SQL(), f.triggerName(t)))
	}
	return conn.Run(ctx, strings.Join(statements, "; "))
}

// dropFunction removes a function with its triggers, inside DDL.
func dropFunction(ctx context.Context, conn *pg.Conn, name string) error {
	rows, _ := conn.Query(ctx, `select distinct case c.relkind when 'p' then '' else 'only ' end || c.oid::regclass
		from pg_depend d join pg_trigger g on g.oid = d.objid join pg_class c on c.oid = g.tgrelid
		where (d.classid, d.refclassid, d.refobjid) = ('pg_trigger'::regclass, 'pg_proc'::regclass, (select to_regprocedure($1))) and g.tgparentid = 0`, "replication."+name+"()")
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	for _, table := range tables {
		if err := conn.LockSource(ctx, table, "access exclusive"); err != nil {
			return err
		}
	}
	return conn.Run(ctx, "drop function if exists replication."+pg.Ident(name)+"() cascade")
}
