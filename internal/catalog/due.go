package catalog

import (
	"context"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// Work is a kind of task.
type Work string

// The kinds.
const (
	// Running serves a policy's requests, its schedule and its retries.
	Running Work = "run"
	// Following is a continuous policy.
	Following Work = "follow"
	// Loading is a first load in the background, and Helping is one more reader for it.
	Loading Work = "load"
	Helping Work = "help"
)

// Task is something that one worker has to do.
type Task struct {
	PolicyUID string
	Work      Work
	Table     pg.Name
	// Version changes when a task that is under way has to start afresh.
	Version string
	// Seat tells apart the helpers of a load.
	Seat int
}

//go:embed due.sql
var dueSQL string

// Due lists the tasks that are waiting or under way, most urgent first.
func (c Catalog) Due(ctx context.Context) ([]Task, error) {
	rows, _ := c.Conn.Query(ctx, dueSQL, spec.DefaultParallelism)
	var tasks []Task
	var task Task
	var readers int
	_, err := pgx.ForEachRow(rows, []any{&task.PolicyUID, &task.Work, &task.Table, &task.Version, &readers}, func() error {
		tasks = append(tasks, task)
		for seat := 1; seat < readers; seat++ {
			tasks = append(tasks, Task{PolicyUID: task.PolicyUID, Work: Helping, Table: task.Table, Version: task.Version, Seat: seat})
		}
		task = Task{}
		return nil
	})
	return tasks, err
}

// Reschedule moves a policy's next time, unless an apply has moved it since p was read.
func (c Catalog) Reschedule(ctx context.Context, p Policy, next *time.Time) error {
	_, err := c.Conn.Exec(ctx, "update replication.policies set next_sync_at = $3 where id = $1 and next_sync_at = $2", p.UID, p.NextSyncAt, next)
	return err
}

// WorkerLock names the lock that every worker which serves the policy holds for as long as it lives.
func (p Policy) WorkerLock() string { return "worker/" + p.UID }

// Visit notes that a worker which does not stay has come by.
func (c Catalog) Visit(ctx context.Context, p Policy) error {
	_, err := c.Conn.Exec(ctx, "update replication.policies set visited_at = now() where id = $1", p.UID)
	return err
}

// Workers reports whether a worker serves the policy now, and whether one that does not stay came within a day.
func (c Catalog) Workers(ctx context.Context, p Policy) (alive, visited bool, err error) {
	held, err := c.Conn.Held(ctx, p.WorkerLock())
	if err != nil {
		return false, false, err
	}
	err = c.Conn.QueryRow(ctx, "select exists (select from replication.policies where id = $1 and visited_at > now() - interval '25 hours')", p.UID).Scan(&visited)
	return held[0], visited, err
}
