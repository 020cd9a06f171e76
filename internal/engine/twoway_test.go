package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
	"terraform-provider-replication/internal/twoway"
)

func twoWay(text string, conflict spec.Conflict) spec.Table {
	t := table(text, spec.Auto)
	t.TwoWay, t.Conflict = true, conflict
	return t
}

func (w *world) exportEdits(directory string, full bool) []string {
	w.t.Helper()
	result, err := w.engine.ExportEdits(w.t.Context(), w.policy.Name, directory, full)
	pgtest.Must(w.t, err)
	return result.Bundles
}

func (w *world) importEdits(path string) engine.Import {
	w.t.Helper()
	result, err := w.engine.Import(w.t.Context(), path, "source", false)
	pgtest.Must(w.t, err)
	return result
}

// exchange takes the site's edits to the source and the source's rows to the site, by whichever way the policy has.
func (w *world) exchange() (outcome twoway.Outcome, written catalog.Counts) {
	w.t.Helper()
	if w.policy.Directory != "" {
		w.exportEdits(w.policy.Directory, false)
		for _, file := range w.importEdits(w.policy.Directory).Applied {
			outcome.Add(file.Outcome)
		}
	}
	report, err := w.try(engine.Request{Cause: catalog.BySchedule})
	pgtest.Must(w.t, err)
	w.deliver()
	outcome.Add(report.Outcome)
	return outcome, report.Written()
}

func forEachWay(t *testing.T, test func(w *world)) {
	t.Helper()
	t.Parallel()
	for way, start := range map[string]func(*testing.T) *world{"connected": newWorld, "by files": newOffline} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			test(start(t))
		})
	}
}

const conflicts = "select key, reason, winner, source_row ->> 'name', target_row ->> 'name' from replication.conflicts order by key"

func TestEditsGoBackAndNothingEchoes(t *testing.T) {
	forEachWay(t, func(w *world) {
		w.source.Exec(people + "create table oneway (id int primary key); insert into oneway values (1)")
		w.create(twoWay("t", spec.SourceWins))
		w.create(table("oneway", spec.Auto))
		w.target.Exec("update t set name = 'anne' where id = 1; delete from t where id = 2; insert into t values (3, 'cy'); insert into oneway values (2)")
		outcome, written := w.exchange()
		want(w.t, "the outcome", outcome, twoway.Outcome{Taken: 3})
		want(w.t, "what came back", written, catalog.Counts{})
		w.source.Want("select name from t order by id", "anne cy")
		w.source.Want("table oneway", "1")

		w.source.Exec("update t set n = 7")
		w.exchange()
		outcome, written = w.exchange()
		want(w.t, "what an idle exchange did", outcome.Taken+written.Total(), 0)
		w.target.WantEqual(w.source, "t")
		w.target.Want("select count(*) from replication.agreed", "2")
		w.destroy("t")
		w.source.Want("select to_regclass('replication.conflicts')", "")
	})
}

func TestConflictsKeepBothVersions(t *testing.T) {
	t.Parallel()
	for rule, c := range map[spec.Conflict][2]string{
		spec.SourceWins: {"1,host 3,host 4,same 5,host", "source"},
		spec.TargetWins: {"1,site 2,site 4,same 5,site", "target"},
	} {
		t.Run(c[1], func(t *testing.T) {
			forEachWay(t, func(w *world) {
				w.source.Exec(people + "insert into t values (3, 'cy'), (4, 'di')")
				w.create(twoWay("t", rule))
				w.source.Exec("update t set name = 'host' where id in (1, 3); delete from t where id = 2; update t set name = 'same' where id = 4; insert into t values (5, 'host')")
				w.target.Exec("update t set name = 'site' where id in (1, 2); delete from t where id = 3; update t set name = 'same' where id = 4; insert into t values (5, 'site')")
				// The source's bundle arrives while the edits are unsent.
				if w.policy.Directory != "" {
					w.sync()
				}
				w.exchange()
				w.source.Want("select id, name from t order by id", c[0])
				w.target.WantEqual(w.source, "t")
				w.source.Want(conflicts, strings.ReplaceAll("{1},conflict,W,host,site {2},conflict,W,,site {3},conflict,W,host, {5},conflict,W,host,site", "W", c[1]))
				want(w.t, "conflicts in status", *w.status().Tables["public.t"].Conflicts, 4)
				w.destroy("t")
				w.source.Want("select count(*) from replication.conflicts", "4")
			})
		})
	}
}

func TestTheHostTakesOnlyEditsWithinTheScope(t *testing.T) {
	forEachWay(t, func(w *world) {
		w.source.Exec(crewTables + crewRows + "alter table contracts add check (state <> 'bad'); insert into crew values ('cy', 1), ('di', 1)")
		w.restrict(spec.Restriction{Table: name("crew"), Where: "site = 1"})
		for _, text := range []string{"contracts", "crew", "payments"} {
			w.create(twoWay(text, spec.TargetWins))
		}
		w.source.Exec("update crew set site = 2 where id = 'cy'")
		w.target.Exec(`insert into payments values ('n1', 'n'); insert into contracts values ('n', 'new', 'open'); insert into crew values ('new', 1);
			delete from crew where id = 'bob'; delete from contracts where id = 'b'; delete from payments where id = 'b1';
			insert into crew values ('SECRET', 1, 'mine now'); insert into contracts values ('x', 'SECRET');
			update contracts set state = 'bad' where id = 'a'; update crew set note = 'unsent' where id = 'cy'; update crew set site = 3 where id = 'di'`)
		outcome, _ := w.exchange()
		want(w.t, "the outcome", outcome, twoway.Outcome{Taken: 6, Saved: 5})
		w.source.Want(everyone, "SECRET SECRET SECRET:open a1 a:open ann cy di n1 n:open new")
		w.target.Want(everyone, "a1 a:open ann di n1 n:open new")
		w.source.Want("select key, left(reason, 21), target_row ->> 'note' from replication.conflicts order by key",
			"{SECRET},conflict,mine now {a},the source refused it, {cy},the row is outside th,unsent {di},the edit would take t, {x},the edit would take t,")
		w.wantSettled()
	})
}

func TestASiteGetsNoLastStateOfAKeyThatItMadeUp(t *testing.T) {
	forEachWay(t, func(w *world) {
		w.source.Exec("create table t (id int primary key, site int, v text); insert into t values (1, 1, 'ours'), (2, 2, 'SECRET')")
		w.restrict(spec.Restriction{Table: name("t"), Where: "site = 1", OnLeave: spec.SendLast})
		w.create(twoWay("t", spec.SourceWins))
		w.target.Exec("insert into t values (2, 1, 'guess'), (3, 1, 'new')")
		w.exchange()
		w.target.Want("select id, v from t order by id", "1,ours 3,new")
		w.source.Exec("update t set site = 2, v = 'last' where id = 3")
		w.exchange()
		w.target.Want("select id, v from t order by id", "1,ours 3,last")
	})
}

func TestTheHostsTriggersAndGeneratedColumnsCauseNoConflict(t *testing.T) {
	forEachWay(t, func(w *world) {
		w.source.Exec(`create table t (id int generated always as identity primary key, n int, twice int generated always as (n * 2) stored, edits int default 0);
			create function count_edit() returns trigger language plpgsql as 'begin new.edits := old.edits + 1; return new; end';
			create trigger count_edit before update on t for each row execute function count_edit(); insert into t (n) values (1)`)
		w.create(twoWay("t", spec.SourceWins))
		w.target.Exec("update t set n = 2; insert into t values (7, 3)")
		if w.policy.Directory != "" {
			w.exportEdits(w.policy.Directory, false)
		} else {
			w.exchange()
		}
		w.target.Exec("update t set n = 4 where id = 1")
		w.exchange()
		w.target.Want("table t order by id", "1,4,8,2 7,3,6,")
		w.source.Want(conflicts, "")
		w.source.Want("insert into t default values returning id", "8")
	})
}

func TestATruncateOrSchemaChangeIsNoEdit(t *testing.T) {
	forEachWay(t, func(w *world) {
		w.source.Exec(people)
		w.create(twoWay("t", spec.TargetWins))
		w.target.Exec("truncate t")
		w.exchange()
		w.target.Want("select count(*) from t", "2")
		for _, change := range []string{"alter table t add more int default 1", "alter table t alter id type bigint, alter n type bigint", "alter table t rename name to who"} {
			w.source.Exec(change + "; update t set n = n + 1")
			outcome, _ := w.exchange()
			want(w.t, "the outcome of "+change, outcome, twoway.Outcome{})
			w.target.WantEqual(w.source, "t")
		}
		w.target.Exec("delete from t where id = 1")
		w.exchange()
		w.source.Want("select who, n from t", "bob,5")
	})
}

func TestAnEditThatIsUndoneDoesNotCostTheSourcesChange(t *testing.T) {
	t.Parallel()
	w := newOffline(t)
	w.source.Exec(people)
	w.create(twoWay("t", spec.SourceWins))
	w.source.Exec("update t set n = 9; insert into t values (3, 'host')")
	w.target.Exec("update t set name = 'x' where id = 1; insert into t values (3, 'site')")
	w.sync()
	w.target.Exec("update t set name = 'ann' where id = 1; delete from t where id = 3")
	w.exchange()
	w.target.WantEqual(w.source, "t")
	w.source.Want(conflicts, "")
}

// courier carries files badly.
type courier struct {
	random   *rand.Rand
	from, to string
	seen     map[string]bool
	held     []string
}

func (c *courier) carry(t *testing.T) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(c.from, "*.bundle"))
	pgtest.Must(t, err)
	for _, path := range paths {
		if !c.seen[path] && c.random.IntN(6) > 0 {
			c.held = append(c.held, path)
		}
		c.seen[path] = true
	}
	pgtest.Must(t, errors.Join(os.RemoveAll(c.to), os.Mkdir(c.to, 0o700)))
	for _, path := range c.held {
		if c.random.IntN(3) > 0 {
			pgtest.Must(t, os.Link(path, filepath.Join(c.to, filepath.Base(path))))
		}
	}
}

// Every edit writes a value of its own, and a trigger notes each value that the host ever has.
func TestEditsAtThreePlacesConvergeOverABadCourier(t *testing.T) {
	t.Parallel()
	for n := range uint64(4) {
		t.Run(fmt.Sprint("seed ", pgtest.Seed(), "/", n), func(t *testing.T) {
			t.Parallel()
			random, rule := rand.New(rand.NewPCG(pgtest.Seed(), n)), []spec.Conflict{spec.SourceWins, spec.TargetWins}[n%2]
			connected := newWorld(t)
			host := connected.source
			host.Exec(`create table t (id int primary key, site int, v int); create table had (v int);
				create function note() returns trigger language plpgsql as 'begin insert into public.had values (new.v); return null; end';
				create trigger note after insert or update on t for each row execute function note()`)
			vessel := offline(t, host, "vessel")
			for i, w := range []*world{connected, vessel} {
				w.restrict(spec.Restriction{Table: name("t"), Where: fmt.Sprintf("site in (0, %d)", i+1)})
				w.create(twoWay("t", rule))
			}
			out := &courier{random: random, from: vessel.policy.Directory, to: t.TempDir(), seen: map[string]bool{}}
			back := &courier{random: random, from: t.TempDir(), to: t.TempDir(), seen: map[string]bool{}}
			// latest has each site's last edit of each row that it has not itself written over.
			latest := []map[int]int{{}, {}, {}}
			places := []*pgtest.DB{host, connected.target, vessel.target}
			for v := range 150 {
				switch step, place, id := random.IntN(12), random.IntN(3), random.IntN(8); {
				case step < 6:
					old := places[place].Text(fmt.Sprint("select v from t where id = ", id))
					if fmt.Sprint(latest[place][id]) != old && latest[place][id] != 0 {
						latest[place][-v] = latest[place][id] // replication has replaced it, so it must have been accounted for
					}
					latest[place][id] = 0
					if step == 0 {
						places[place].Exec(fmt.Sprint("delete from t where id = ", id))
						continue
					}
					latest[place][id] = v + 1
					places[place].Exec(fmt.Sprintf("insert into t values (%d, %d, %d) on conflict (id) do update set site = %[2]d, v = %[3]d", id, max(random.IntN(6)-3, 0), v+1))
				case step < 8:
					connected.exchange()
				case step == 8:
					vessel.export(engine.Request{Baseline: random.IntN(3) == 0})
				case step == 9:
					vessel.exportEdits(back.from, random.IntN(3) == 0)
				case step == 10:
					out.carry(t)
					_, err := vessel.tryImport(out.to)
					pgtest.Must(t, err)
				default:
					back.carry(t)
					vessel.importEdits(back.to)
				}
			}
			vessel.importEdits(vessel.exportEdits(back.from, true)[0])
			connected.exchange()
			for range 2 {
				_, err := vessel.tryImport(vessel.export(engine.Request{Baseline: true}))
				pgtest.Must(t, err)
				want(t, "edits after the last", len(vessel.exportEdits(back.from, false)), 0)
			}
			for i, w := range []*world{connected, vessel} {
				w.target.Want("table t order by id", host.Text(fmt.Sprintf("select * from t where site in (0, %d) order by id", i+1)))
				for _, v := range latest[i+1] {
					host.Want(fmt.Sprintf("select %d where %[1]d not in (select 0 union table had union select (target_row ->> 'v')::int from replication.conflicts where target_row is not null)", v), "")
				}
			}
		})
	}
}
