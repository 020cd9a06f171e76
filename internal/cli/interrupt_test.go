package cli_test

import (
	"syscall"
	"testing"
)

// gated makes table big, whose load stops at row 3000, in its third chunk, until the returned function is called.
func (w world) gated() (open func()) {
	w.source.Exec("create table big (id int primary key); insert into big select generate_series(1, 5000)")
	w.target.Exec(`create or replace function public.pass(id int) returns boolean language plpgsql as $$ begin
			if id = 3000 then perform pg_advisory_xact_lock_shared(1); end if;
			return true;
		end $$;
		create table big (id int primary key check (public.pass(id)))`)
	gate := w.target.Session()
	gate.Exec("select pg_advisory_lock(1)")
	return gate.Close
}

const (
	atGate = "select count(*) from pg_locks where locktype = 'advisory' and objid = 1 and not granted and database = (select oid from pg_database where datname = current_database())"
	// Two connections cut the table into four chunks.
	inChunks = "\nparallelism = 2\npartition_column = \"id\""
)

func TestAnInterruptedApplyTaintsNothingAndResumes(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorld(t)
			open := w.gated()
			w.Configure("shop", "")
			w.Require()
			w.Apply()
			w.Configure("shop", "", `source_table = "big"`+inChunks)

			apply := w.Start("terraform", "apply", "-auto-approve")
			w.target.Await(atGate, "1")
			w.target.Await("select count(rows_copied) from replication.chunks", "3")
			apply.Signal(signal)
			apply.Wait()
			open()
			first := w.target.Text("select xmin from big where id = 1")

			w.source.Exec("delete from big where id = 2; insert into big values (0)")
			w.ended(w.Apply(), 0, "1 added, 0 changed, 0 destroyed")
			w.target.WantEqual(w.source, "big")
			w.target.Want("select xmin from big where id = 1", first)
			w.wantEmptyPlan()
		})
	}
}
