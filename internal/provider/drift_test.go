package provider_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
)

// each runs a statement for each result of a query, which %s stands for.
func each(query, statement string) string {
	return "do $do$ declare n text; begin for n in " + query + " loop execute format($f$" + statement + "$f$, n); end loop; end $do$"
}

func TestEachKindOfDriftPlansOneUpdateThatMendsIt(t *testing.T) {
	t.Parallel()
	type drift struct{ source, target, cause string }
	for attributes, drifts := range map[string][]drift{
		`method = "trigger"`: {
			{source: "alter table orders disable trigger all", cause: "trigger is disabled"},
			{source: each("select oid::regprocedure from pg_proc where proname ~ '^capture_'", "drop function %s cascade"), cause: "function is missing"},
			{source: "drop table replication.queue_1 cascade", cause: "queue is missing"},
		},
		`method = "cdc"`: {
			{source: "select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()", cause: "slot is missing"},
			{source: each("select pubname from pg_publication", "alter publication %s drop table orders"), cause: "missing from the publication"},
		},
		`method = "modified_at"; cursor = "changed"; install_watermark = true; on_schema_change = "stop"`: {
			{source: "alter table orders disable trigger all", cause: "watermark trigger is disabled"},
			{source: "alter table orders add tier int default 1", cause: "column tier was added"},
		},
		`method = "key_batch"`: {
			{target: "drop table orders", cause: "target table is missing"},
			{target: "truncate orders", cause: "truncated"},
			{target: "alter table orders drop changed", cause: "column changed is missing"},
			{target: "update replication.tables set last_error = 'the disk was full'", cause: "the last sync failed: the disk was full"},
		},
		`method = "auto"`: {
			{target: "drop schema replication cascade", cause: "missing from the catalog"},
			{target: "drop table replication.runs", cause: "missing from the catalog"},
			{target: "delete from replication.tables", cause: "missing from the catalog"},
			{target: "delete from replication.positions", cause: "first load is unfinished"},
			{target: "delete from replication.claims", cause: "not ours"},
		},
	} {
		t.Run(attributes, func(t *testing.T) {
			w := newWorld(t, orders)
			steps := []resource.TestStep{{Config: w.orders(attributes)}}
			for i, d := range drifts {
				steps = append(steps, resource.TestStep{
					PreConfig: func() {
						w.source.Exec(d.source)
						w.target.Exec(d.target)
						w.source.Exec(fmt.Sprintf("delete from orders where id = %d; update orders set total = -total where id = 50", i+1))
					},
					RefreshState: true, ExpectNonEmptyPlan: true, Check: resource.TestMatchResourceAttr(table, "drift.0", says(d.cause)),
				}, resource.TestStep{Config: w.orders(attributes), ConfigPlanChecks: updatesTable, Check: w.equal("orders")})
			}
			w.run(steps...)
		})
	}
}

func TestAnEditedCatalogIsPutBack(t *testing.T) {
	w := newWorld(t, orders)
	w.run(resource.TestStep{Config: w.orders("")}, resource.TestStep{
		PreConfig: func() {
			w.target.Exec(`update replication.tables set definition = definition || '{"paused": true}'; update replication.policies set definition = definition || '{"schedule": "1d"}'`)
		},
		Config: w.orders(""), ConfigPlanChecks: resource.ConfigPlanChecks{PreApply: append(plans(policy, plancheck.ResourceActionUpdate).PreApply, updatesTable.PreApply...)},
	})
}

func TestDestroyAfterTheCatalogIsGoneStillCleansTheSource(t *testing.T) {
	w := newWorld(t, orders)
	w.run(resource.TestStep{Config: w.orders(`method = "cdc"`)},
		resource.TestStep{PreConfig: func() { w.target.Exec("drop schema replication cascade") }, Config: w.provider()})
}

func TestLagPastMaxLagIsDriftAndApplyCatchesUp(t *testing.T) {
	w := newWorld(t, orders)
	config := w.config(`max_lag = "1h"`, `source_table = "orders"`) + `data "replication_status" "s" { policy = replication_policy.p.id }`
	w.run(resource.TestStep{Config: config}, resource.TestStep{
		PreConfig: func() {
			w.source.Exec("delete from orders where id = 1")
			w.target.Exec(fmt.Sprintf("update replication.positions set synced_at = synced_at - interval '%s'", 2*time.Hour))
		},
		RefreshState: true, ExpectNonEmptyPlan: true,
		Check: resource.ComposeTestCheckFunc(resource.TestCheckResourceAttr(table, "drift.0", "lag is past max_lag"), resource.TestCheckResourceAttr("data.replication_status.s", "healthy", "false")),
	}, resource.TestStep{Config: config, ConfigPlanChecks: updatesTable, Check: w.equal("orders")})
}
