package engine_test

import (
	"cmp"
	"strings"
	"testing"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

const (
	crewTables = `create table crew (id text primary key, site int, note text);
		create table contracts (id text primary key, crew_id text not null references crew, state text);
		create table payments (id text primary key, contract_id text not null references contracts);`
	crewRows = `insert into crew values ('ann', 1), ('bob', 1), ('SECRET', 2);
		insert into contracts values ('a', 'ann', 'open'), ('b', 'bob', 'open'), ('SECRET', 'SECRET', 'open');
		insert into payments values ('a1', 'a'), ('b1', 'b'), ('SECRET', 'SECRET');`
	everyone = `select concat_ws(':', id, note) from crew union all select concat_ws(':', id, state) from contracts union all select id from payments order by 1`
)

func (w *world) restrict(restrictions ...spec.Restriction) {
	w.t.Helper()
	w.policy.Restrictions = restrictions
	w.updatePolicy()
}

func (w *world) crew(method spec.Method, onLeave spec.OnLeave) {
	w.t.Helper()
	w.source.Exec(crewTables + crewRows)
	w.restrict(spec.Restriction{Table: name("crew"), Where: "crew.site = 1", OnLeave: onLeave})
	for _, text := range []string{"payments", "crew", "contracts"} {
		w.create(table(text, method))
	}
}

func TestNoKeyOutsideTheScopeReachesTheTargetServer(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t, "log_statement = all")
	for _, method := range everyMethod {
		w := between(t, pgtest.Shared(t).Source.Database(t), server.Database(t))
		w.crew(method, spec.Delete)
		w.source.Exec(`delete from payments; update contracts set state = 'x'; insert into contracts values ('SECRET-2', 'SECRET');
			update crew set site = 2, note = 'SECRET' where id = 'ann'`)
		w.scheduled()
		w.target.Want(everyone, "b:x bob")
		w.restrict(spec.Restriction{Table: name("crew"), Where: "false"})
		w.scheduled()
		w.target.Want(everyone, "")
	}
	if strings.Contains(server.Log(), "SECRET") {
		t.Fatal("the target's log has a key or value from outside the scope")
	}
}

func TestSendLastSendsTheFinalStateOnce(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		w.target.Exec(crewTables)
		w.crew(method, spec.SendLast)
		for _, step := range []struct{ change, rows string }{
			{"update crew set site = 2, note = 'left' where id = 'ann'; update contracts set state = 'closed' where id = 'a'", "a1 a:closed ann:left b1 b:open bob"},
			{"update crew set note = 'later' where id = 'ann'; update contracts set state = 'later' where id = 'a'; insert into payments values ('a2', 'a')", "a1 a:closed ann:left b1 b:open bob"},
			{"delete from payments where id = 'a1'", "a:closed ann:left b1 b:open bob"},
			{"update crew set site = 1 where id = 'ann'", "a2 a:later ann:later b1 b:open bob"},
			{"update crew set site = 3 where id = 'ann'; update contracts set state = 'again' where id = 'a'", "a2 a:again ann:later b1 b:open bob"},
			// The final state names a parent that the site must not have.
			{"update contracts set crew_id = 'SECRET' where id = 'b'", "a2 a:again ann:later bob"},
			// The departed contract still names its old parent, which is now gone.
			{"update contracts set crew_id = 'SECRET' where id = 'a'; delete from crew where id = 'ann'", "bob"},
		} {
			w.source.Exec(step.change)
			w.scheduled()
			w.target.Want(everyone, step.rows)
			w.run(engine.Request{Full: true})
			w.target.Want(everyone, step.rows)
			w.wantSettled()
		}
		w.target.Want("select count(*) from replication.departed", "0")
	})
}

func TestARowThatReturnsToAModeThatKeptItIsBroughtUpToDate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(crewTables + crewRows)
	w.restrict(spec.Restriction{Table: name("crew"), Where: "site = 1"})
	w.create(defined(spec.Trigger, spec.Upsert, func(t *spec.Table) { t.Source = name("contracts") }))
	for _, change := range []string{"update crew set site = 2", "update contracts set state = 'new'", "update crew set site = 1 where id = 'ann'"} {
		w.source.Exec(change)
		w.scheduled()
	}
	w.target.Want("select id, state from t order by id", "a,new b,open")
}

func TestARequestedRowLeavesWithItsParent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.crew(spec.Trigger, spec.Delete)
	w.source.Exec("update crew set site = 1")
	w.run(engine.Request{Tables: []pg.Name{name("payments")}, Where: []string{"true"}})
	w.source.Exec("update crew set site = 2 where id = 'SECRET'")
	w.scheduled()
	w.target.Want("select id from payments order by id", "a1 b1")
}

func TestADroppedForeignKeyLetsNoMoreRowsThroughUntilAPlanShowsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.crew(spec.Trigger, spec.Delete)
	want(t, "the scope", strings.Join(w.status().Tables["public.payments"].Scope, "; "),
		"public.payments(contract_id) -> public.contracts(id); public.contracts(crew_id) -> public.crew(id); public.crew where crew.site = 1")
	w.source.Exec("alter table contracts rename crew_id to member")
	want(t, "what a rename wrote", w.sync().Counts, catalog.Counts{})

	w.source.Exec("alter table contracts drop constraint contracts_crew_id_fkey")
	_, err := w.try(syncAll)
	wantError(t, err, "public.payments", "public.contracts(member) -> public.crew(id) is gone", "references")
	_, err = w.tryApply(t.Context(), table("payments", spec.Trigger), false)
	wantError(t, err, "is gone")
	w.target.Want("select count(*) from payments", "2")
	w.approve(table("payments", spec.Trigger))
	w.target.WantEqual(w.source, "payments")
}

func TestDeclaredReferencesViewsAndPartitions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(`create table crew (id int primary key, site int); insert into crew values (1, 1), (2, 1), (3, 2);
		create table logs (id int primary key, who bigint) partition by range (id); create table logs0 partition of logs default;
		insert into logs values (1, 1), (2, 2), (3, 3), (4, 99), (5, null);
		create table notes (who int references crew); insert into notes values (1), (1), (3);
		create view roster as select id as who from crew; create table other (id int); insert into other values (3)`)
	w.restrict(spec.Restriction{Table: name("crew"), Where: "site = 1"})
	_, err := w.tryApply(t.Context(), table("roster", spec.Auto), true)
	wantError(t, err, "public.roster", "reads public.crew", "references")

	for _, text := range []string{"logs", "roster"} {
		w.policy.References = append(w.policy.References, spec.Reference{Table: name(text), Columns: []string{"who"}, Parent: name("crew")})
	}
	w.updatePolicy()
	for _, text := range []string{"logs", "logs0", "notes", "roster", "other"} {
		w.create(table(text, spec.Auto))
	}
	const all = "select (select array_agg(id order by id) from logs), (select array_agg(id order by id) from logs0), array(table notes order by 1), array(table roster order by 1), array(table other)"
	w.target.Want(all, "{1,2,5},{1,2,5},{1,1},{1,2},{3}")
	w.source.Exec("delete from crew where id = 2; insert into crew values (99, 1); update crew set site = 3 - site where id < 4")
	w.scheduled()
	w.target.Want(all, "{3,4,5},{3,4,5},{3},{3,99},{3}")
}

func TestBadRestrictionsAreRefusedBeforeAnyRowMoves(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.crew(spec.Trigger, spec.Delete)
	w.source.Exec(`create sequence s; create table pair (a int, b int, primary key (a, b));
		create table boats (id int primary key, skipper text references crew); alter table crew add boat int references boats;
		create function wipe() returns boolean language sql as 'delete from public.payments; select true'`)
	good, cut := w.policy, []spec.ForeignKey{{Table: name("crew"), Columns: "(boat)"}}
	for _, c := range []struct {
		spec.Restriction
		phrase string
	}{
		{spec.Restriction{Where: "site = = 1"}, "syntax error"},
		{spec.Restriction{Where: "site"}, "not true or false"},
		{spec.Restriction{Where: "site = 1) or (true"}, "syntax error"},
		{spec.Restriction{Where: "public.wipe()"}, "volatile"},
		{spec.Restriction{Where: "nextval('public.s') > 0"}, "volatile"},
		{spec.Restriction{KeysQuery: "delete from public.crew returning id"}, "syntax error"},
		{spec.Restriction{KeysQuery: "with d as (delete from public.payments returning id) table d"}, "data-modifying"},
		{spec.Restriction{KeysQuery: "select id from public.crew; drop table public.payments"}, "multiple commands"},
		{spec.Restriction{KeysQuery: "select id from public.crew for update"}, "read-only"},
		{spec.Restriction{KeysQuery: "select id, site from public.crew"}, "exactly the key (id)"},
		{spec.Restriction{KeysQuery: "select site from public.crew"}, "operator does not exist"},
		{spec.Restriction{Table: name("pair"), KeysQuery: "select b, a from public.pair"}, "returns b in place 1"},
		{spec.Restriction{Table: name("crow"), Where: "true"}, "no such table"},
	} {
		bad := good
		c.Table = cmp.Or(c.Table, name("crew"))
		bad.Restrictions, bad.IgnoreForeignKeys = []spec.Restriction{c.Restriction}, cut
		wantError(t, install.UpdatePolicy(t.Context(), w.engine.Databases, bad, install.Memory{}), c.Table.String()+": ", c.phrase)
	}
	_, err := w.try(syncAll)
	wantError(t, err, "form a cycle", `ignore_foreign_keys = ["public.crew(boat)"]`)
	wantPhrases(t, w.drift("crew"), "form a cycle")
	w.source.Want("select count(*) from payments", "3")
	w.target.Want(everyone, "a1 a:open ann b1 b:open bob")

	w.policy.IgnoreForeignKeys = []spec.ForeignKey{{Constraint: "crew_boat_fkey"}}
	w.policy.Parameters = spec.Parameters{"who": `x' or true or '\' = '\`}
	w.restrict(spec.Restriction{Table: name("crew"), Where: "id = @who"})
	w.source.Exec(`insert into crew values ($$x' or true or '\' = '\$$)`)
	w.sync()
	w.target.Want(everyone, w.policy.Parameters["who"])
}

func TestASlowSiteHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.crew(spec.Trigger, spec.Delete)
	triggers := w.source.Text("select count(*) from pg_trigger")
	slow := between(t, w.source, w.target.Server.Database(t))
	slow.restrict(spec.Restriction{Table: name("crew"), Where: "site = 2"})
	slow.create(table("contracts", spec.Trigger))
	w.source.Want("select count(*) from pg_trigger", triggers)

	w.source.Exec("update contracts set state = 'new'")
	blocker := slow.target.Session()
	blocker.Exec("begin; lock table contracts in share mode")
	done := make(chan error)
	go func() {
		_, err := slow.try(syncAll)
		done <- err
	}()
	slow.target.Await("select count(*) from pg_locks where not granted and relation = 'contracts'::regclass", "1")
	w.sync()
	w.target.Want("select state from contracts", "new new")
	blocker.Exec("rollback")
	pgtest.Must(t, <-done)
	slow.target.Want("table contracts", "SECRET,SECRET,new")
}
