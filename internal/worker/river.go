package worker

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
)

// A job only points at the catalog, so it is worth nothing once it has been taken.
const jobRetention = time.Minute

type job struct{ catalog.Task }

func (job) Kind() string { return "replication_task" }

// queue is shared by workers with the same databases and policies, since any of those can do the others' tasks.
func (s *site) queue(work catalog.Work) string {
	return fmt.Sprintf("%s-%x", work, uint64(pg.LockKey(fmt.Sprint(s.conn.Database, s.engine.Databases.Names(), s.only))))
}

func (s *site) startRiver(ctx context.Context, pool *pgxpool.Pool) error {
	// River's routine messages say nothing that ours do not, and its errors are those of a lost database.
	quiet := slog.New(slog.DiscardHandler)
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Schema: pg.OwnSchema, Logger: quiet})
	if err != nil {
		return err
	}
	// The migrator takes no lock.
	if err := s.conn.Lock(ctx, "river"); err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	if err := s.conn.Unlock(ctx, "river"); err != nil {
		return err
	}
	// Jobs that a killed worker left. A live one loses nothing with its job, since its lock is what holds the task.
	if err := s.conn.Run(ctx, "delete from replication.river_job where created_at < now() - interval '1 minute'"); err != nil {
		return err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, j *river.Job[job]) error { return s.own(ctx, j.Args.Task) }))
	queues := map[string]river.QueueConfig{}
	for work, slots := range s.slots {
		queues[s.queue(work)] = river.QueueConfig{MaxWorkers: slots}
	}
	s.river, err = river.NewClient(driver, &river.Config{
		Schema: pg.OwnSchema, Logger: quiet, Workers: workers, Queues: queues,
		// The catalog says what to try again. A timeout that is never reached still lets River clear a dead worker's job.
		MaxAttempts: 1, JobTimeout: 30 * 24 * time.Hour, RescueStuckJobsAfter: 30 * 24 * time.Hour,
		CompletedJobRetentionPeriod: jobRetention, CancelledJobRetentionPeriod: jobRetention, DiscardedJobRetentionPeriod: jobRetention,
		FetchCooldown: 10 * time.Millisecond, FetchPollInterval: 3 * time.Second,
	})
	if err != nil {
		return err
	}
	return s.river.Start(context.WithoutCancel(ctx))
}

// A job is unique only for a few seconds, or a dead worker's would block its successor until River rescued it.
var briefly = river.UniqueOpts{
	ByArgs: true, ByQueue: true, ByPeriod: 3 * time.Second,
	ByState: []rivertype.JobState{rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateScheduled},
}

func (s *site) enqueue(ctx context.Context, tasks []catalog.Task) error {
	if len(tasks) == 0 {
		return nil
	}
	jobs := make([]river.InsertManyParams, len(tasks))
	for i, task := range tasks {
		jobs[i] = river.InsertManyParams{Args: job{task}, InsertOpts: &river.InsertOpts{Queue: s.queue(task.Work), UniqueOpts: briefly}}
	}
	_, err := s.river.InsertMany(ctx, jobs)
	return err
}
