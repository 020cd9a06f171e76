package engine_test

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/progress"
	"terraform-provider-replication/internal/spec"
)

var quiet = progress.Lines(time.Hour, func(string) {})

func TestMain(m *testing.M) {
	pgtest.HideUserDatabases()
	slog.SetLogLoggerLevel(slog.LevelWarn)
	os.Exit(m.Run())
}

// world is one policy between two databases of its own.
//
// Tests that depend on which transactions are open do not call t.Parallel, as the servers are shared.
type world struct {
	t              *testing.T
	source, target *pgtest.DB
	engine         engine.Engine
	policy         spec.Policy
}

func newWorld(t *testing.T) *world {
	t.Helper()
	source, target := pgtest.Databases(t)
	return between(t, source, target)
}

func between(t *testing.T, source, target *pgtest.DB) *world {
	t.Helper()
	w := &world{t: t, source: source, target: target, policy: spec.Policy{Name: "p", Source: "source", Target: "target", Schedule: spec.Manual, TimeZone: "UTC", MaxBacklog: 1e9}}
	w.connect(source.URL(), target.URL())
	pgtest.Must(t, install.CreatePolicy(t.Context(), w.engine.Databases, w.policy, install.Memory{}))
	t.Cleanup(func() { _ = source.Session().Try(dropSlots) })
	return w
}

const dropSlots = "select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()"

func (w *world) connect(source, target string) {
	databases := pg.NewDatabases(map[string]pg.Config{"source": {URL: source}, "target": {URL: target}})
	w.t.Cleanup(databases.Close)
	w.engine = engine.Engine{Databases: databases, Progress: quiet}
}

func name(text string) pg.Name {
	parsed, err := pg.ParseName(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// table defines a table. A cursor method gets a cursor that ties on every row, which suits any table.
func table(text string, method spec.Method) spec.Table {
	t := spec.Table{Source: name(text), Target: name(text), Method: method, Mode: spec.Mirror, InitialSync: spec.Wait}
	if method.UsesCursor() {
		t.Cursor = "1 + 0"
	}
	return t
}

// everyMethod has one of the three names of the cursor method.
var everyMethod = []spec.Method{spec.Trigger, spec.CDC, spec.KeyBatch, spec.FullTable, spec.ModifiedAt}

func forEachMethod(t *testing.T, test func(w *world, method spec.Method)) {
	t.Helper()
	for _, method := range everyMethod {
		t.Run(string(method), func(t *testing.T) {
			t.Parallel()
			test(newWorld(t), method)
		})
	}
}

func (w *world) tryApply(ctx context.Context, t spec.Table, create bool) (engine.Applied, error) {
	if err := t.Validate(); err != nil {
		return engine.Applied{}, err
	}
	return w.engine.ApplyTable(ctx, w.policy.ID(), t, install.Intent{Create: create})
}

func (w *world) create(t spec.Table) engine.Applied {
	w.t.Helper()
	applied, err := w.tryApply(w.t.Context(), t, true)
	pgtest.Must(w.t, err)
	w.deliver()
	return applied
}

func (w *world) update(t spec.Table) engine.Applied {
	w.t.Helper()
	applied, err := w.tryApply(w.t.Context(), t, false)
	pgtest.Must(w.t, err)
	w.deliver()
	return applied
}

func (w *world) id(text string) spec.TableID {
	return spec.TableID{Policy: w.policy.ID(), Target: name(text)}
}

func (w *world) destroy(text string) {
	w.t.Helper()
	pgtest.Must(w.t, install.DeleteTable(w.t.Context(), w.engine.Databases, w.id(text), install.Removal{}))
}

func (w *world) updatePolicy() {
	w.t.Helper()
	pgtest.Must(w.t, install.UpdatePolicy(w.t.Context(), w.engine.Databases, w.policy, install.Memory{}))
}

func (w *world) stored() catalog.Policy {
	w.t.Helper()
	policy, err := install.Find(w.t.Context(), w.engine.Databases, w.policy.ID())
	pgtest.Must(w.t, err)
	return policy
}

func (w *world) try(request engine.Request) (engine.Report, error) {
	report, err := w.engine.Sync(w.t.Context(), w.stored(), request)
	if err == nil {
		err = report.Err()
	}
	return report, err
}

func (w *world) run(request engine.Request) engine.TableReport {
	w.t.Helper()
	report, err := w.try(request)
	pgtest.Must(w.t, err)
	w.deliver()
	return report.Tables[0]
}

// sync returns the first table's report.
func (w *world) sync() engine.TableReport {
	w.t.Helper()
	return w.run(engine.Request{})
}

func (w *world) scheduled() engine.TableReport {
	w.t.Helper()
	return w.run(engine.Request{Cause: catalog.BySchedule})
}

// converge syncs, and fails unless the tables are then equal.
func (w *world) converge(tables ...string) engine.TableReport {
	w.t.Helper()
	report := w.sync()
	w.target.WantEqual(w.source, tables...)
	return report
}

func (w *world) drift(text string) string {
	w.t.Helper()
	reading, err := install.ReadTable(w.t.Context(), w.engine.Databases, w.id(text), install.Memory{})
	pgtest.Must(w.t, err)
	return strings.Join(reading.Drift, "; ")
}

func (w *world) status() engine.Status {
	w.t.Helper()
	status, err := w.engine.Status(w.t.Context(), w.stored())
	pgtest.Must(w.t, err)
	return status
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", phrases)
	}
	wantPhrases(t, err.Error(), phrases...)
	if strings.Contains(err.Error(), pgtest.Password) {
		t.Fatalf("the error shows the password: %v", err)
	}
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("%q lacks %q", text, phrase)
		}
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %+v, want %+v", what, got, want)
	}
}

var syncAll = engine.Request{}

func watermarked(text string) spec.Table {
	t := table(text, spec.ModifiedAt)
	t.Cursor, t.InstallWatermark = "changed_at", true
	return t
}

// defined is table t with further attributes.
func defined(method spec.Method, mode spec.Mode, edits ...func(*spec.Table)) spec.Table {
	t := table("t", method)
	t.Mode = mode
	for _, edit := range edits {
		edit(&t)
	}
	return t
}

func shaped(shaping spec.Shaping) func(*spec.Table) {
	return func(t *spec.Table) { t.Shaping = shaping }
}
func written(writing spec.Writing) func(*spec.Table) {
	return func(t *spec.Table) { t.Writing = writing }
}

// wantSettled fails unless verify finds nothing and there is no drift.
func (w *world) wantSettled() {
	w.t.Helper()
	verified, err := w.engine.Verify(w.t.Context(), w.stored(), nil, false)
	pgtest.Must(w.t, cmp.Or(err, verified.Err()))
	for _, found := range verified.Tables {
		want(w.t, "rows of "+found.Table+" that verify calls unequal", found.Faults()+found.InFlight, 0)
		want(w.t, "drift of "+found.Table, w.drift(found.Table), "")
	}
}
