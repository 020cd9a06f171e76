package engine_test

import (
	"fmt"
	"testing"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/spec"
)

func TestMissedTimesCollapseIntoOneRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(hundredRows)
	w.create(table("t", spec.Trigger))
	w.policy.Schedule = "1h"
	w.updatePolicy()
	want(t, "runs before it is due", len(w.attend()), 0)
	w.target.Exec("update replication.policies set next_sync_at = now() - interval '3 days 20 minutes'")
	want(t, "runs after three days", len(w.attend())+len(w.attend()), 1)
	w.target.Want("select round(extract(epoch from next_sync_at - now()) / 600) from replication.policies", "4")
}

func TestAFailingTableBacksOffAndTheOthersKeepTheirSchedule(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(hundredRows + "create table fine (id int primary key)")
	w.create(table("t", spec.Trigger))
	w.create(table("fine", spec.Trigger))
	w.policy.Schedule = "1d"
	w.updatePolicy()
	w.target.Exec("alter table t add constraint small check (v < 5); update replication.tables set failures = 5")
	w.source.Exec("update t set v = 5")
	const due, backoff = "update replication.policies set next_sync_at = now()", "select failures, retry_at > now() + interval '16 seconds' from replication.tables where last_error <> ''"
	for i := range 2 {
		w.source.Exec(fmt.Sprintf("insert into fine values (%d)", i))
		w.target.Exec(due)
		w.attend()
		w.target.WantEqual(w.source, "fine")
		w.target.Want(backoff, "6,t")
	}
	wantPhrases(t, w.status().Tables["public.t"].LastError, "small")

	w.target.Exec("alter table t drop constraint small")
	want(t, "runs while it rests", len(w.attend()), 0)
	w.target.Exec("update replication.tables set retry_at = now() where retry_at is not null")
	want(t, "the retry", fmt.Sprint(w.attend()), "[public.t]")
	w.target.WantEqual(w.source, "t")
	w.target.Want(backoff, "")
}

func TestHistoryIsBounded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(hundredRows)
	w.create(table("t", spec.Trigger))
	w.sync()
	w.target.Exec(`insert into replication.runs (policy_id, cause, started_at, rows_inserted, rows_updated, rows_deleted, error)
		select id, 'sync', now(), 0, 0, 0, '' from replication.policies, generate_series(1, 1500)`)
	w.source.Exec("delete from t where id < 4")
	w.sync()
	runs, err := w.engine.Runs(t.Context(), w.stored(), 5000)
	want(t, "runs", fmt.Sprint(len(runs), runs[0].Deleted, err), fmt.Sprint(catalog.KeptRuns, 3, nil))
}
