package engine_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

// grants returns the statements of a file that the guide to methods shows.
func grants(t *testing.T, file string, role *pgtest.DB, owner string) string {
	t.Helper()
	text, err := os.ReadFile("../../examples/grants/" + file + ".sql")
	pgtest.Must(t, err)
	return strings.NewReplacer("replicator", role.Role, "application", role.Role, "shop_owner", owner, "DATABASE shop", "DATABASE "+role.Name, "DATABASE warehouse", "DATABASE "+role.Name).Replace(string(text))
}

func TestTheDocumentedGrantsAreEnough(t *testing.T) {
	t.Parallel()
	for what, c := range map[string]struct {
		file   string
		table  spec.Table
		method spec.Method
	}{
		"trigger":        {"owner", table("sales.orders", spec.Trigger), spec.Trigger},
		"auto, owner":    {"owner", table("sales.orders", spec.Auto), spec.Trigger},
		"watermark":      {"owner", watermarked("sales.orders"), spec.ModifiedAt},
		"cdc":            {"cdc", table("sales.orders", spec.CDC), spec.CDC},
		"auto, reader":   {"reader", table("sales.orders", spec.Auto), spec.KeyBatch},
		"key_batch":      {"reader", table("sales.orders", spec.KeyBatch), spec.KeyBatch},
		"full_table":     {"reader", table("sales.orders", spec.FullTable), spec.FullTable},
		"auto_increment": {"reader", withCursor("sales.orders", spec.AutoIncrement, "id"), spec.AutoIncrement},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			source, target := pgtest.Databases(t)
			owner, reader, writer := source.NewRole(), source.NewRole(), target.NewRole()
			source.Exec("create schema sales authorization " + owner.Role)
			owner.Exec("create table sales.orders (id serial primary key, v text); insert into sales.orders (v) values ('a'), ('b')")
			source.Exec(grants(t, c.file, reader, owner.Role))
			target.Exec(grants(t, "target", writer, ""))
			// Limits that a cautious administrator might set, and that must not stop us.
			source.Exec("alter role " + reader.Role + " set statement_timeout = '1s'; alter role " + reader.Role + " set datestyle = german")

			w := between(t, reader, writer)
			w.source, w.target = source, target
			want(t, "the method", w.create(c.table).Method, c.method)
			owner.Exec("insert into sales.orders (v) values ('c'); delete from sales.orders where id = 1")
			w.scheduled()
			w.converge("sales.orders")
			want(t, "drift", w.drift("sales.orders"), "")
			want(t, "health", w.status().Healthy, true)
			pgtest.Must(t, install.DeletePolicy(t.Context(), w.engine.Databases, w.policy, install.Memory{}))
			source.WantNothingOfOurs()
		})
	}
}

// remedy is the statement that an error says to run.
var remedy = regexp.MustCompile(`[Rr]un there: ([^(]*?)(\. |$| \()`)

// Starting with no privilege, running what each error says must lead to success.
func TestEachMissingPrivilegeGivesTheStatementThatGrantsIt(t *testing.T) {
	t.Parallel()
	source, target := pgtest.Databases(t)
	source.Exec(`create schema s; create type s.e as enum ('a'); create table s.t (id int primary key, v s.e); insert into s.t values (1, 'a');
		create table s.u (id int primary key); insert into s.u values (1), (2); alter table s.u enable row level security; create policy one on s.u using (id = 1)`)
	target.Exec("create table ref (id int primary key); create table u (id int primary key references ref)")
	reader, writer := source.NewRole(), target.NewRole()
	w := &world{t: t, source: source, target: target, policy: spec.Policy{Name: "p", Source: "source", Target: "target", MaxBacklog: 1e9}}
	existing := table("s.u", spec.Auto)
	existing.Target = name("u")
	var statements []string
	for _, step := range []func() error{
		func() error { return install.CreatePolicy(t.Context(), w.engine.Databases, w.policy, install.Memory{}) },
		func() error { _, err := w.tryApply(t.Context(), table("s.t", spec.Auto), true); return err },
		func() error { _, err := w.tryApply(t.Context(), existing, true); return err },
	} {
		for {
			w.connect(reader.URL(), writer.URL())
			err := step()
			if err == nil {
				break
			}
			match := remedy.FindStringSubmatch(err.Error())
			if match == nil || len(statements) > 10 {
				t.Fatalf("after %q there is no way on from: %v", statements, err)
			}
			statement, db := match[1], target
			if strings.Contains(err.Error(), `database "source"`) {
				db = source
			}
			if _, older, ok := strings.Cut(err.Error(), "(on PostgreSQL 14: "); ok && strings.HasPrefix(target.Text("show server_version"), "14") {
				statement = strings.TrimSuffix(older, ")")
			}
			db.Exec(statement)
			statements = append(statements, statement)
		}
	}
	wantPhrases(t, strings.Join(statements, "\n"), "CREATE ON DATABASE", "USAGE ON SCHEMA s", "SELECT ON s.t", "BYPASSRLS", "INSERT, UPDATE, DELETE ON public.u", "session_replication_role")
	target.Want("table u", "1 2")
}

func TestRowSecurityThatAppearsLaterDeletesNothing(t *testing.T) {
	t.Parallel()
	source, target := pgtest.Databases(t)
	source.Exec(plainTable + "grant select on t to public")
	w := between(t, source.NewRole(), target)
	w.create(table("t", spec.KeyBatch))
	source.Exec("alter table t enable row level security; create policy one on t using (id = 1)")
	_, err := w.try(syncAll)
	wantError(t, err, "public.t", "row-level security")
	target.WantEqual(source, "t")
}
