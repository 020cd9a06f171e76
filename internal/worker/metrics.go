package worker

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"terraform-provider-replication/internal/engine"
)

const scrapePatience = 8 * time.Second

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("replication_"+name, help, labels, nil)
}

var (
	databaseUp  = describe("database_up", "1 if the worker reaches the database.", "database")
	healthy     = describe("healthy", "1 if no table of the policy is loading, has failed or is past max_lag.", "policy")
	retainedWAL = describe("retained_wal_bytes", "WAL that the policy's slot keeps on the source.", "policy")
	failures    = describe("errors_total", "Runs and loads that failed in this worker.", "policy")
	lag         = describe("lag_seconds", "Age of the newest source snapshot that the table has been brought to.", "policy", "table")
	pending     = describe("pending_changes", "Keys waiting in the trigger queue.", "policy", "table")
	state       = describe("table_state", "1 for the state that the table is in.", "policy", "table", "state")
	rows        = describe("rows_total", "Rows written to the table, by all workers and commands.", "policy", "table", "operation")
)

// collector reads the catalogs at each scrape, so that every worker reports the same.
type collector struct{ *Worker }

// Describe says nothing, which has the registry take whatever Collect gives.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	lost := c.lost()
	for _, name := range c.engine.Databases.Names() {
		out <- flag(databaseUp, !slices.Contains(lost, name), name)
	}
	// A database that cannot be read shows in database_up.
	policies, _ := c.engine.Policies(ctx)
	for _, policy := range policies {
		if !c.wants(policy) || c.reaches(policy) != nil {
			continue
		}
		id := policy.Spec.ID().String()
		c.mu.Lock()
		failed := c.failures[id]
		c.mu.Unlock()
		out <- prometheus.MustNewConstMetric(failures, prometheus.CounterValue, float64(failed), id)
		if status, err := c.engine.Status(ctx, policy); err == nil {
			collectStatus(out, status)
		}
	}
}

func collectStatus(out chan<- prometheus.Metric, status engine.Status) {
	out <- flag(healthy, status.Healthy, status.Policy)
	gauge(out, retainedWAL, status.RetainedWAL, status.Policy)
	for name, t := range status.Tables {
		gauge(out, lag, t.LagSeconds, status.Policy, name)
		gauge(out, pending, t.PendingChanges, status.Policy, name)
		for _, s := range engine.States {
			out <- flag(state, t.State == s, status.Policy, name, string(s))
		}
		for operation, count := range map[string]int64{"load": t.RowsLoaded, "insert": t.Inserted, "update": t.Updated, "delete": t.Deleted} {
			out <- prometheus.MustNewConstMetric(rows, prometheus.CounterValue, float64(count), status.Policy, name, operation)
		}
	}
}

func gauge[T int64 | float64](out chan<- prometheus.Metric, desc *prometheus.Desc, value *T, labels ...string) {
	if value != nil {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(*value), labels...)
	}
}

func flag(desc *prometheus.Desc, set bool, labels ...string) prometheus.Metric {
	value := 0.0
	if set {
		value = 1
	}
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}
