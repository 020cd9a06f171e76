package provider_test

import (
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/hashicorp/terraform-plugin-testing/tfversion"

	"terraform-provider-replication/internal/pgtest"
)

func (w world) equal(tables ...string) resource.TestCheckFunc {
	return func(*terraform.State) error {
		w.target.WantEqual(w.source, tables...)
		return nil
	}
}

func (w world) onSource(sql string) func() { return func() { w.source.Exec(sql) } }

func TestATableIsLoadedImportedAndDestroyed(t *testing.T) {
	w := newWorld(t, orders)
	w.run(resource.TestStep{
		Config: w.orders(""),
		Check: resource.ComposeTestCheckFunc(w.equal("orders"),
			resource.TestCheckResourceAttr(table, "id", "target/shop/public.orders"),
			resource.TestCheckResourceAttr(table, "effective_method", "trigger"),
			resource.TestCheckResourceAttr(table, "drift.#", "0")),
	}, resource.TestStep{
		ResourceName: policy, ImportState: true, ImportStateVerify: true,
	}, resource.TestStep{
		ResourceName: table, ImportState: true, ImportStateVerify: true, ImportStateVerifyIgnore: []string{"source_table"},
	}, resource.TestStep{
		PreConfig: w.onSource("update orders set total = total"), Config: w.orders(""), PlanOnly: true,
	})
	w.target.WantEqual(w.source, "orders")
}

func TestEachTableAttributeUpdatesInPlace(t *testing.T) {
	w := newWorld(t, orders)
	steps := []resource.TestStep{{Config: w.orders("")}}
	for _, attributes := range []string{
		`method = "key_batch"`,
		`method = "cdc"; key_columns = ["ID"]`,
		`method = "modified_at"; cursor = "changed"; recheck = "24h"`,
		`method = "modified_at"; cursor = "changed"; install_watermark = true`,
		`method = "Full Table"; parallelism = 2; partition_column = "id"`,
		`where = "WHERE id > 0"; copy_indexes = true; on_schema_change = "Stop"; existing_rows = "refuse"`,
		`columns = ["id", "Total", "changed"]; rename_columns = { TOTAL = "sum" }; masks = { total = "total + 0" }`,
		`exclude_columns = []; preserve_columns = ["changed"]; update_where = "true"`,
		`two_way = true; conflict = "Target Wins"`,
	} {
		steps = append(steps, resource.TestStep{
			PreConfig: w.onSource("delete from orders where id = (select max(id) from orders)"),
			Config:    w.orders(attributes), ConfigPlanChecks: updatesTable, Check: w.equal("orders"),
		})
	}
	w.run(append(steps,
		resource.TestStep{Config: w.orders("paused = true"), ConfigPlanChecks: updatesTable},
		resource.TestStep{Config: w.orders(`target_table = "copy.orders"`), ConfigPlanChecks: plans(table, plancheck.ResourceActionReplace)})...)
	w.target.WantChecksum("copy.orders", w.source.Checksum("orders"))
}

func TestAModeThatWouldDiscardDataIsRefusedAtPlan(t *testing.T) {
	w := newWorld(t, orders)
	history := w.orders(`mode = "History"; retention = "30 d"; track_columns = ["total"]`)
	w.run(resource.TestStep{Config: w.orders("")},
		resource.TestStep{Config: history, ConfigPlanChecks: updatesTable},
		resource.TestStep{Config: w.orders(""), PlanOnly: true, ExpectError: says("public.orders", "would discard", "another target_table")},
		resource.TestStep{Config: history, PlanOnly: true})
}

func TestApplyAdmitsTheNewColumnThatThePlanShowed(t *testing.T) {
	w := newWorld(t, orders)
	config := w.orders(`exclude_columns = ["changed"]`)
	w.run(resource.TestStep{Config: config},
		resource.TestStep{PreConfig: w.onSource("alter table orders add tier int default 3"), Config: config, ConfigPlanChecks: updatesTable})
	w.target.Want("select * from orders where id = 1", "1,1,3")
}

func TestAnotherSpellingReplacesAndSyncsNothing(t *testing.T) {
	w := newWorld(t, orders)
	w.run(resource.TestStep{Config: w.orders("")}, resource.TestStep{
		Config:           strings.Replace(w.config(`max_backlog = "1000 MB"; target = "TARGET"`, `source_table = " Public . \"orders\" "; method = "AUTO"`), `"shop"`, `"Shop"`, 1),
		ConfigPlanChecks: updatesTable,
	}, resource.TestStep{
		Config: w.orders(`timeouts { update = "1h" }`), ConfigPlanChecks: updatesTable,
		Check: func(*terraform.State) error {
			w.target.Want("select count(*) from replication.runs", "0")
			return nil
		},
	})
}

func TestAnImportPlansNoChangeHoweverTheTablesAreSpelled(t *testing.T) {
	w := newWorld(t, orders)
	w.run(resource.TestStep{Config: w.config("", `source_table = "Orders"; target_table = "copy"`)},
		resource.TestStep{ResourceName: table, ImportState: true, ImportStateKind: resource.ImportBlockWithID})
}

func TestImportByIdentity(t *testing.T) {
	w := newWorld(t, orders)
	config := w.config("", `source_table = "public.orders"`)
	w.test(resource.TestCase{
		TerraformVersionChecks: []tfversion.TerraformVersionCheck{tfversion.SkipBelow(tfversion.Version1_12_0)},
		Steps: []resource.TestStep{
			{Config: config},
			{ResourceName: policy, ImportState: true, ImportStateKind: resource.ImportBlockWithResourceIdentity},
			{ResourceName: table, ImportState: true, ImportStateKind: resource.ImportBlockWithResourceIdentity},
		},
	})
}

func TestAMovedBlockChangesNothing(t *testing.T) {
	w := newWorld(t, orders)
	w.run(resource.TestStep{Config: w.orders("")}, resource.TestStep{
		Config:           strings.Replace(w.orders(""), `"t"`, `"u"`, 1) + "moved {\nfrom = replication_table.t\nto = replication_table.u\n}",
		ConfigPlanChecks: plans("replication_table.u", plancheck.ResourceActionNoop),
	})
}

func TestMovingToAnotherPolicyKeepsRowsAndHistory(t *testing.T) {
	for _, attributes := range []string{`method = "trigger"`, `method = "cdc"`, `method = "modified_at"; cursor = "at"; install_watermark = true`} {
		t.Run(attributes, func(t *testing.T) {
			w := newWorld(t, orders)
			config := w.orders(attributes+`; mode = "history"; drop_target_on_destroy = true`) + `resource "replication_policy" "q" { name = "other" }`
			w.run(resource.TestStep{Config: config}, resource.TestStep{
				PreConfig: w.onSource("update orders set total = 0 where id = 1"),
				Config:    strings.Replace(config, "replication_policy.p.id", "replication_policy.q.id", 1), ConfigPlanChecks: updatesTable,
				Check: resource.ComposeTestCheckFunc(resource.TestCheckResourceAttr(table, "id", "target/other/public.orders"), func(*terraform.State) error {
					w.target.Want("select count(*), count(_valid_to) from orders", "101,1")
					w.source.Want("select count(*) <= 1 from pg_publication", "t")
					return nil
				}),
			})
			w.target.Want("select to_regclass('orders')", "")
		})
	}
}

func TestATimeoutEndsAWaitAndTaintsNothing(t *testing.T) {
	w := newWorld(t, orders)
	writer := w.source.Session()
	w.run(resource.TestStep{
		PreConfig: func() { writer.Exec("begin; lock table orders in row exclusive mode") },
		Config:    w.orders("timeouts {\ncreate = \"1s\"\n}"), ExpectError: says("timeouts.create of 1s has passed", "Apply again"),
	}, resource.TestStep{
		PreConfig: writer.Close, Config: w.orders("timeouts {\ncreate = \"1d\"\n}"), ConfigPlanChecks: plans(table, plancheck.ResourceActionCreate), Check: w.equal("orders"),
	})
}

func TestEachPolicyAttributeUpdatesInPlace(t *testing.T) {
	w := newWorld(t, orders+"create table notes (id int, parent int references orders, other int)")
	steps := []resource.TestStep{{Config: w.orders("")}}
	for _, attributes := range []string{
		`schedule = "@daily"; time_zone = "Europe/Berlin"; priority = 1; max_backlog = "2GB"; max_lag = "2d"`,
		`paused = true; reader_roles = ["pg_monitor"]; force_destroy = true`,
		`source_generation = 1; parameters = { Top = 500 }; restrictions = { Orders = { where = "id < @top", on_leave = "Send Last" } }`,
		`source_generation = 1; restrictions = { orders = { keys_query = "select id from public.orders" } }; ignore_foreign_keys = ["notes (Parent)"]
			references = [{ table = "notes", columns = ["other"], parent = "orders" }]`,
	} {
		steps = append(steps, resource.TestStep{Config: w.config(attributes, `source_table = "orders"`), ConfigPlanChecks: plans(policy, plancheck.ResourceActionUpdate), Check: w.equal("orders")})
	}
	w.run(steps...)
}

func TestBadConfigurationsFailBeforeAnyConnection(t *testing.T) {
	w := newWorld(t, "")
	var steps []resource.TestStep
	for _, c := range []struct{ policy, table, phrase string }{
		{"", `source_table = "Order Lines"`, "needs double quotes"},
		{"", `source_table = "t"; method = "magic"`, "is not a method"},
		{"", `source_table = "t"; method = "modified_at"`, "needs a cursor"},
		{"", `source_table = "t"; key_columns = ["a, b"]`, "one column to a string"},
		{"", `source_table = "t"; mode = "snapshot"; method = "cdc"`, "copies every row"},
		{"", `source_table = "t"; mode = "append"; method = "cdc"; where = "true"`, "no SQL can be applied"},
		{"", `source_table = "t"; mode = "history"; update_columns = ["a"]`, "overwrites no row"},
		{"", `source_table = "t"; track_columns = ["a"]`, "has none"},
		{"", `source_table = "t"; retention = "1d"`, "retention is for modes"},
		{"", `source_table = "t"; existing_rows = "keep"`, "removes rows"},
		{"", `source_table = "t"; columns = ["a"]; exclude_columns = ["b"]`, "both set"},
		{"", `source_table = "t"; exclude_columns = ["a"]; masks = { A = "1" }`, "not replicated"},
		{"", `source_table = "t"; masks = { a = "1", A = "2" }`, "mean the same"},
		{"", `source_table = "t"; key_columns = ["a"]; masks = { a = "1" }`, "masks names key column"},
		{`max_backlog = "1,5GB"`, `source_table = "t"`, "is not a size"},
		{`schedule = "every day"`, `source_table = "t"`, "is not a schedule"},
		{`schedule = "@daily"; time_zone = "Berlin"`, `source_table = "t"`, "is not a time zone"},
		{"", `source_table = "t"; two_way = true; masks = { a = "1" }`, "same whole rows"},
		{"", `source_table = "t"; two_way = true; columns = ["a"]`, "same whole rows"},
		{"", `source_table = "t"; two_way = true; mode = "upsert"`, "same whole rows"},
		{"", `source_table = "t"; conflict = "target_wins"`, "set two_way = true"},
		{`directory = "out"; target = "t"`, `source_table = "t"`, "cannot be specified when"},
		{`max_lag = "1m"`, `source_table = "t"`, "Raise max_lag"},
		{`restrictions = { t = {} }`, `source_table = "t"`, "either where or keys_query"},
		{`restrictions = { t = { where = "a = @b" } }`, `source_table = "t"`, "not one of the policy's parameters"},
		{`restrictions = { t = { where = "a" }, "public.T" = { where = "b" } }`, `source_table = "t"`, "mean the same"},
		{`time_zone = "Europe/Berlin"`, `source_table = "t"`, "time_zone is for cron"},
		{`source = "postgres://db/shop"`, `source_table = "t"`, "not a URL"},
	} {
		steps = append(steps, resource.TestStep{Config: required + resources(c.policy, c.table), PlanOnly: true, ExpectError: says(c.phrase)})
	}
	w.run(steps...)
}

func TestRefusalsReachTheUserAndTaintNothing(t *testing.T) {
	w := newWorld(t, orders)
	w.target.Exec("create table taken (id int primary key, total numeric, changed timestamptz); insert into taken values (1)")
	good := resources("", `source_table = "orders"`)
	w.run(resource.TestStep{
		Config:      providerBlock(strings.Replace(w.source.URL(), pgtest.Password, "wrong", 1), w.target.URL()) + good,
		ExpectError: says(`database "source"`, "password authentication failed", "Correct the user or password"),
	}, resource.TestStep{
		Config: w.config("", `source_table = "\"Orders\""`), ExpectError: says(`public."Orders"`, "no such table", "has public.orders"),
	}, resource.TestStep{
		Config: providerBlock(w.source.NewRole().URL(), w.target.URL()) + good, ExpectError: says("public.orders", "GRANT SELECT ON public.orders"),
	}, resource.TestStep{
		Config: w.orders(`target_table = "taken"`), ExpectError: says("public.orders", "already has rows", "Empty or drop it"),
	}, resource.TestStep{
		PreConfig: w.source.WantNothingOfOurs, Config: w.orders(""), ConfigPlanChecks: plans(table, plancheck.ResourceActionCreate),
	})
	w.target.Want("select id from taken", "1")
}
