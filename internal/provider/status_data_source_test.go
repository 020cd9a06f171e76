package provider_test

import (
	"regexp"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
)

func TestStatusReportsLagAndBacklog(t *testing.T) {
	w := newWorld(t, orders)
	const status, prefix = "data.replication_status.s", "tables.public.orders."
	config := w.orders("") + `data "replication_status" "s" {
		policy     = replication_policy.p.id
		depends_on = [replication_table.t]
	}`
	w.run(resource.TestStep{
		Config: config,
		Check: resource.ComposeTestCheckFunc(
			resource.TestCheckResourceAttr(status, "healthy", "true"),
			resource.TestMatchResourceAttr(status, "lag_seconds", regexp.MustCompile(`^\d+(\.\d+)?$`)),
			resource.TestMatchResourceAttr(status, "last_sync_at", regexp.MustCompile(`^2\d{3}-.*Z$`)),
			resource.TestMatchResourceAttr(status, "next_sync_at", regexp.MustCompile(`^2\d{3}-.*Z$`)),
			resource.TestCheckResourceAttr(status, "worker_alive", "false"),
			resource.TestCheckResourceAttr(status, prefix+"state", "ready"),
			resource.TestCheckResourceAttr(status, prefix+"rows_loaded", "100"),
			resource.TestCheckResourceAttr(status, prefix+"pending_changes", "0")),
	}, resource.TestStep{
		PreConfig: w.onSource("delete from orders where id <= 7"), Config: config,
		Check: resource.TestCheckResourceAttr(status, prefix+"pending_changes", "7"),
	})
}

func TestRunsListTheLatestFirst(t *testing.T) {
	w := newWorld(t, orders)
	const runs, block = "data.replication_runs.r", `data "replication_runs" "r" {
		policy     = replication_policy.p.id
		limit      = 1
		depends_on = [replication_table.t]
	}`
	w.run(resource.TestStep{Config: w.orders("") + block, Check: resource.TestCheckResourceAttr(runs, "runs.#", "0")},
		resource.TestStep{Config: w.orders("parallelism = 1") + block},
		resource.TestStep{
			PreConfig: w.onSource("delete from orders where id <= 7"), Config: w.orders("") + block,
			Check: resource.ComposeTestCheckFunc(
				resource.TestCheckResourceAttr(runs, "runs.#", "1"),
				resource.TestCheckResourceAttr(runs, "runs.0.cause", "apply"),
				resource.TestCheckResourceAttr(runs, "runs.0.rows_deleted", "7")),
		})
}
