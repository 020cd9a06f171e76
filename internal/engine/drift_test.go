package engine_test

import (
	"testing"

	"terraform-provider-replication/internal/spec"
)

const (
	eachTrigger     = "select tgname from pg_trigger where tgrelid = 't'::regclass and tgname like '%update'"
	eachPublication = "select pubname from pg_publication"
)

// each runs a statement, with %s for the name, on each object that a query finds.
func each(query, statement string) string {
	return "do $do$ declare n text; begin for n in " + query + " loop execute format($f$" + statement + "$f$, n); end loop; end $do$"
}

func TestDriftIsNamedAndMended(t *testing.T) {
	t.Parallel()
	trigger, cdc := table("t", spec.Trigger), table("t", spec.CDC)
	for what, c := range map[string]struct {
		table          spec.Table
		source, target string
		cause          string
		// stops says that syncs fail until the apply.
		stops bool
	}{
		"trigger dropped":      {table: trigger, source: each(eachTrigger, "drop trigger %s on t"), cause: "trigger is missing"},
		"triggers disabled":    {table: trigger, source: "alter table t disable trigger all", cause: "disabled"},
		"triggers not always":  {table: trigger, source: "alter table t enable trigger all", cause: "not enabled always"},
		"function altered":     {table: trigger, source: each("select oid::regprocedure from pg_proc where proname like 'capture\\_%'", "create or replace function %s returns trigger language plpgsql as 'begin return null; end'"), cause: "does not match"},
		"queue table dropped":  {table: trigger, source: "drop table replication.queue_1 cascade", cause: "queue is missing"},
		"source schema gone":   {table: trigger, source: "drop schema replication cascade", cause: "missing"},
		"consumer deleted":     {table: trigger, source: "delete from replication.consumers", cause: "not registered"},
		"key changed":          {table: trigger, source: "alter table t drop constraint t_pkey, add primary key (v, id)", cause: "function is missing"},
		"target dropped":       {table: trigger, target: "drop table t", cause: "target table is missing", stops: true},
		"target column gone":   {table: trigger, target: "alter table t drop v", cause: "column v is missing", stops: true},
		"target truncated":     {table: trigger, target: "truncate t", cause: "truncated"},
		"target key dropped":   {table: trigger, target: "alter table t drop constraint t_pkey; insert into t table t", cause: "lacks its key", stops: true},
		"slot dropped":         {table: cdc, source: "select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()", cause: "slot is missing"},
		"publication dropped":  {table: cdc, source: each(eachPublication, "drop publication %s"), cause: "publication is missing"},
		"publication narrowed": {table: cdc, source: each(eachPublication, "alter publication %s set (publish = 'insert')"), cause: "altered"},
		"table unpublished":    {table: cdc, source: each(eachPublication, "alter publication %s drop table t"), cause: "missing from the publication"},
		"watermark disabled":   {table: watermarked("t"), source: "alter table t disable trigger all", cause: "watermark trigger is disabled"},
		"watermark unindexed":  {table: watermarked("t"), source: each("select relname from pg_class where relname like 'replication\\_watermark%'", "drop index %s"), cause: "index is missing"},
		"watermark dropped":    {table: watermarked("t"), source: "alter table t drop changed_at cascade", cause: "column is missing", stops: true},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.source.Exec(plainTable + "insert into t values (3, 'c')")
			w.create(c.table)
			w.source.Exec(c.source)
			w.target.Exec(c.target)
			w.source.Exec("update t set v = 'missed' where id = 1; delete from t where id = 2")
			wantPhrases(t, w.drift("t"), c.cause)
			if c.stops {
				_, err := w.try(syncAll)
				wantError(t, err, "public.t")
				want(t, "health", w.status().Healthy, false)
			} else {
				w.scheduled()
				w.target.WantEqual(w.source, "t")
			}

			w.source.Exec("insert into t values (4, 'd')")
			w.update(c.table)
			w.target.WantEqual(w.source, "t")
			want(t, "drift after the apply", w.drift("t"), "")
			want(t, "health", w.status().Healthy, true)
			w.source.Exec("update t set v = 'later'")
			w.converge("t")
			w.destroy("t")
			w.source.WantNothingOfOurs()
		})
	}
}

func TestGapsThatLeaveNoDriftAreStillMended(t *testing.T) {
	t.Parallel()
	const write = "update t set v = 'missed' where id = 1; delete from t where id = 2"
	const slots = " from pg_replication_slots where database = current_database()"
	for what, c := range map[string]struct {
		method spec.Method
		steps  []string
	}{
		"trigger disabled for a while": {spec.Trigger, []string{each(eachTrigger, "alter table t disable trigger %s"), write, each(eachTrigger, "alter table t enable always trigger %s")}},
		"key renamed for a while":      {spec.Trigger, []string{"alter table t rename id to x", "update t set v = 'missed'", "alter table t rename x to id"}},
		"queue truncated":              {spec.Trigger, []string{write, "truncate replication.queue_0, replication.queue_1, replication.queue_2"}},
		"queue deleted from":           {spec.Trigger, []string{write, "delete from replication.queue_0"}},
		"slot made anew": {spec.CDC, []string{
			write, "select pg_drop_replication_slot(slot_name)" + slots,
			"select pg_create_logical_replication_slot(pubname, 'pgoutput') from pg_publication", "insert into t values (3)",
		}},
		"slot advanced":             {spec.CDC, []string{write, "select pg_replication_slot_advance(slot_name, pg_current_wal_flush_lsn())" + slots}},
		"unpublished for a while":   {spec.CDC, []string{each(eachPublication, "alter publication %s drop table t"), write, each(eachPublication, "alter publication %s add table t")}},
		"publication renamed, back": {spec.CDC, []string{each(eachPublication, "alter publication %s rename to x%1$s"), write, each("select substr(pubname, 2) from pg_publication", "alter publication x%s rename to %1$s")}},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.source.Exec(plainTable)
			w.create(table("t", c.method))
			for _, step := range c.steps {
				w.source.Exec(step)
			}
			if w.converge("t").Compared == "" {
				t.Fatal("the sync gave no reason for its comparison")
			}
			w.source.Exec("insert into t values (9)")
			w.converge("t")
		})
	}
}

func TestATargetRestoredFromABackupCatchesUp(t *testing.T) {
	t.Parallel()
	forEachMethod(t, func(w *world, method spec.Method) {
		w.source.Exec(plainTable)
		w.create(table("t", method))
		w.target.Exec("create table saved as table t; create table saved_position as table replication.positions")
		w.source.Exec("update t set v = 'since the backup'; delete from t where id = 2")
		w.converge("t")
		w.target.Exec("delete from t; insert into t table saved; delete from replication.positions; insert into replication.positions table saved_position")
		w.converge("t")
	})
}
