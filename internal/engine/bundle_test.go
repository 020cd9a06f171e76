package engine_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-replication/internal/bundle"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

// offline is a policy whose target gets only bundles.
func offline(t *testing.T, source *pgtest.DB, policy string) *world {
	t.Helper()
	w := &world{t: t, source: source, target: pgtest.Shared(t).Target.Database(t)}
	w.policy = spec.Policy{Name: policy, Source: "source", Target: "source", Directory: t.TempDir(), Schedule: spec.Manual, TimeZone: "UTC", MaxBacklog: 1e9}
	w.connect(source.URL(), w.target.URL())
	pgtest.Must(t, install.CreatePolicy(t.Context(), w.engine.Databases, w.policy, install.Memory{}))
	t.Cleanup(func() { _ = source.Session().Try(dropSlots) })
	return w
}

func newOffline(t *testing.T) *world {
	t.Helper()
	return offline(t, pgtest.Shared(t).Source.Database(t), "p")
}

func (w *world) export(request engine.Request) string {
	w.t.Helper()
	report, err := w.try(request)
	pgtest.Must(w.t, err)
	return report.Bundle
}

func (w *world) tryImport(path string) (engine.Import, error) {
	return w.engine.Import(w.t.Context(), path, "target", false)
}

// deliver takes the policy's bundles, if it has any, to its site.
func (w *world) deliver() (result engine.Import) {
	w.t.Helper()
	if w.policy.Directory != "" {
		var err error
		result, err = w.tryImport(w.policy.Directory)
		pgtest.Must(w.t, err)
	}
	return result
}

func (w *world) files() []string {
	w.t.Helper()
	entries, err := os.ReadDir(w.policy.Directory)
	pgtest.Must(w.t, err)
	var paths []string
	for _, entry := range entries {
		paths = append(paths, filepath.Join(w.policy.Directory, entry.Name()))
	}
	return paths
}

func TestEveryScenarioConvergesThroughBundles(t *testing.T) {
	t.Parallel()
	for i, s := range scenarios {
		methods := slices.DeleteFunc(slices.Clone(everyMethod), func(m spec.Method) bool {
			return s.only != nil && !slices.Contains(s.only, m) || slices.Contains(s.except, m)
		})
		method := methods[i%len(methods)]
		t.Run(s.name+"/"+string(method), func(t *testing.T) {
			t.Parallel()
			w := newOffline(t)
			s.run(w, method)
			pgtest.Must(t, install.DeletePolicy(t.Context(), w.engine.Databases, w.policy, install.Memory{}))
			w.source.WantNothingOfOurs()
		})
	}
}

func TestEveryModeAgreesWithTheModelThroughBundles(t *testing.T) {
	t.Parallel()
	for i, mode := range spec.Modes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			newOffline(t).followModel(&model{table: defined(spec.Auto, mode, shaped(spec.Shaping{Where: modelFilter})), source: map[int]int{}}, rand.New(rand.NewPCG(pgtest.Seed(), uint64(i))))
		})
	}
}

func TestDuplicatesGapsDamageAndBaselines(t *testing.T) {
	t.Parallel()
	w := newOffline(t)
	w.source.Exec(people + "create table loose (n int); insert into loose values (1), (1)")
	w.create(table("t", spec.Trigger))
	w.create(table("loose", spec.Auto))
	want(t, "the bundle of a run with no change", w.export(syncAll), "")
	var later []string
	for _, change := range []string{"delete from t where id = 1", "update t set n = 9; delete from loose", "insert into t values (3, 'cy')"} {
		w.source.Exec(change)
		later = append(later, w.export(syncAll))
	}
	want(t, "the order of names", strings.Join(w.files()[2:], " "), strings.Join(later, " "))
	content, err := os.ReadFile(later[0])
	pgtest.Must(t, errors.Join(err, os.Remove(later[0])))
	result := w.deliver()
	want(t, "what is missing", strings.Join(result.Missing, " "), filepath.Base(later[0]))
	before := w.target.Checksum("t")

	content[len(content)-40] ^= 1
	for _, bad := range [][]byte{content, content[:len(content)-1]} {
		pgtest.Must(t, os.WriteFile(later[0], bad, 0o600))
		_, err = w.tryImport(w.policy.Directory)
		wantError(t, err, filepath.Base(later[0]), "nothing of it was applied")
	}
	other := offline(t, w.source, "other")
	other.create(table("t", spec.Trigger))
	w.source.Exec("update t set n = 10")
	for _, path := range []string{other.files()[0], other.export(syncAll)} {
		_, err = w.tryImport(path)
		wantError(t, err, "another site's", `"other"`)
	}
	w.target.WantChecksum("t", before)

	w.export(engine.Request{Baseline: true})
	w.source.Exec("delete from t where id = 3")
	w.export(syncAll)
	want(t, "bundles applied", len(w.deliver().Applied), 2)
	w.target.WantEqual(w.source, "t", "loose")
	pgtest.Must(t, os.Remove(later[0]))
	want(t, "duplicates", w.deliver().Duplicates, 6)

	_, err = w.engine.Import(t.Context(), other.policy.Directory, "target", true)
	pgtest.Must(t, err)
	w.target.Want("select id from t order by id", "2 3")
}

func TestABundleIsAppliedWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	w := newOffline(t)
	w.source.Exec(people + "create table u (id int primary key)")
	w.create(table("t", spec.Trigger))
	w.create(table("u", spec.Trigger))
	w.deliver()
	w.target.Exec("alter table u add constraint small check (id < 5)")
	w.source.Exec("alter table t add more int default 1; delete from t where id = 1; insert into u values (5)")
	_, err := w.tryImport(w.export(syncAll))
	wantError(t, err, "public.u", "small")
	w.target.Want("table t order by id", "1,ann,oslo,1 2,bob,rome,2")
	w.target.Exec("alter table u drop constraint small")
	w.converge("t", "u")
}

func TestAKilledExportLosesNoFileAndReusesNoSequence(t *testing.T) {
	t.Parallel()
	w := newOffline(t)
	w.source.Exec(people)
	w.create(table("t", spec.Trigger))
	hide := func(path string) {
		pgtest.Must(t, os.Rename(path, filepath.Join(w.policy.Directory, "."+filepath.Base(path)+".partial")))
	}
	// Killed after the commit, with the file not yet named.
	w.source.Exec("update t set n = 5")
	hide(w.export(syncAll))
	want(t, "bundles applied", len(w.deliver().Applied), 0)
	w.converge("t")

	// Killed, or refused, at the commit: the file is whole, and must never be seen.
	w.source.Exec(`create function refuse() returns trigger language plpgsql as 'begin raise ''no commit''; end';
		create constraint trigger refuse after update on replication.streams initially deferred for each row execute function public.refuse(); update t set n = 6`)
	_, err := w.try(syncAll)
	wantError(t, err, "no commit")
	want(t, "bundles applied", len(w.deliver().Applied), 0)
	w.source.Exec("drop function refuse cascade; update t set n = 7")
	w.converge("t")
	want(t, "files", len(w.files()), 3)

	// The catalog goes back in time.
	w.source.Exec(`update replication.streams set sent = sent || '{"sequence": 1}'; update t set n = 8`)
	_, err = w.try(syncAll)
	wantError(t, err, "later bundles", "--full")
	wantPhrases(t, w.export(engine.Request{Baseline: true}), "000004.bundle")
	w.converge("t")
}

func TestRestrictionsMasksAndSchemaChangesReachASite(t *testing.T) {
	t.Parallel()
	w := newOffline(t)
	w.crew(spec.Trigger, spec.SendLast)
	w.source.Exec("update crew set site = 2, note = 'left' where id = 'ann'; delete from payments where id <> 'a1'")
	w.sync()
	w.source.Exec("update crew set note = 'SECRET' where id = 'ann'")
	w.export(engine.Request{Baseline: true})
	w.deliver()
	w.target.Want(everyone, "a1 a:open ann:left b:open bob")

	w.source.Exec("create type rank as enum ('a'); alter table contracts add rank rank default 'a', add pay int default 5; alter table contracts rename state to status")
	w.sync()
	w.source.Exec("alter type rank add value 'b'")
	w.source.Exec("update contracts set rank = 'b'")
	definition := table("contracts", spec.Trigger)
	definition.Masks, definition.ExcludeColumns = map[string]string{"status": "'x'"}, []string{"pay"}
	w.update(definition)
	w.target.Want("select row_to_json(c) from contracts c where id = 'b'", `{"id":"b","crew_id":"bob","status":"x","rank":"b"}`)
	w.wantSettled()
	for _, path := range w.files() {
		file := bundle.File{Path: path}
		pgtest.Must(t, file.With(func(r *bundle.Reader) error {
			return r.Each(func(kind bundle.Kind, _ *bundle.Table, rows *pg.Arrays) error {
				if kind != bundle.KindTable && bytes.Contains(bytes.Join(rows.Bodies(), nil), []byte("SECRET")) {
					t.Errorf("%s has a key or value from outside the scope", path)
				}
				return nil
			})
		}))
	}
	want(t, "what a sync with no changes wrote", w.sync().Counts, catalog.Counts{})
}
