package provider_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
)

const (
	wholeSchema = "replication_schema.s"
	shopTables  = orders + `create table "Lines" (n int); create table audit_1 (id int primary key); create view v as table orders;
		create table parts (id int primary key) partition by list (id); create table parts_1 partition of parts default;`
)

func schemaResources(attributes string) string {
	return fmt.Sprintf(`resource "replication_policy" "p" { name = "shop" }
		resource "replication_schema" "s" {
			policy = replication_policy.p.id
			source_schema = "Public"
			%s
		}
	`, strings.ReplaceAll(attributes, ";", "\n"))
}

func standsFor(tables ...string) resource.TestCheckFunc {
	checks := []resource.TestCheckFunc{resource.TestCheckResourceAttr(wholeSchema, "tables.#", fmt.Sprint(len(tables)))}
	for _, name := range tables {
		checks = append(checks, resource.TestCheckTypeSetElemAttr(wholeSchema, "tables.*", "public."+name))
	}
	return resource.ComposeTestCheckFunc(checks...)
}

var updatesSchema = plans(wholeSchema, plancheck.ResourceActionUpdate)

func TestASchemaFollowsItsTables(t *testing.T) {
	w := newWorld(t, shopTables)
	config := w.provider() + schemaResources(`exclude = ["AUDIT_*"]`)
	w.run(resource.TestStep{
		Config: config, Check: resource.ComposeTestCheckFunc(standsFor("orders", `"Lines"`, "parts"), w.equal("orders")),
	}, resource.TestStep{
		ResourceName: wholeSchema, ImportState: true, ImportStateVerify: true, ImportStateVerifyIgnore: []string{"source_schema", "exclude"},
	}, resource.TestStep{
		PreConfig:    w.onSource("create table later as table orders; drop table parts; alter table orders disable trigger all; delete from orders where id = 1"),
		RefreshState: true, ExpectNonEmptyPlan: true,
		Check: resource.ComposeTestCheckFunc(resource.TestCheckResourceAttr(wholeSchema, "drift.0", "public.later: it is not yet replicated"),
			resource.TestMatchResourceAttr(wholeSchema, "drift.1", says("public.parts: it is gone")), resource.TestMatchResourceAttr(wholeSchema, "drift.2", says("public.orders", "disabled"))),
	}, resource.TestStep{
		Config: config, ConfigPlanChecks: updatesSchema, Check: resource.ComposeTestCheckFunc(standsFor("orders", `"Lines"`, "later"), w.equal("orders", "later")),
	}, resource.TestStep{
		PreConfig: func() { w.target.Exec("drop schema replication cascade") }, Config: config, ConfigPlanChecks: updatesSchema, Check: standsFor("orders", `"Lines"`, "later"),
	}, resource.TestStep{
		Config:           w.provider() + schemaResources(`include = ["orders", "audit_?"]; method = "key_batch"; mode = "soft_delete"`),
		ConfigPlanChecks: updatesSchema, Check: standsFor("orders", "audit_1"),
	})
	w.target.Want("select count(*), count(_deleted_at) from orders", "99,0")
	w.target.Want("select count(*) from later", "100")
}

func TestATableOverridesItsSchema(t *testing.T) {
	w := newWorld(t, shopTables)
	plain := w.provider() + schemaResources(`include = ["orders", "audit_1"]`)
	masked := plain + `resource "replication_table" "t" {
		policy = replication_policy.p.id
		source_table = "orders"
		masks = { total = "0" }
	}`
	hidden := func(updates string) resource.TestCheckFunc {
		return func(*terraform.State) error {
			w.target.Want("select max(total), (select sum(rows_updated) from replication.positions) from orders", "0,"+updates)
			return nil
		}
	}
	w.run(resource.TestStep{Config: masked, Check: resource.ComposeTestCheckFunc(standsFor("audit_1"), hidden("0"))},
		// The unmasked table waits for a plan that shows it.
		resource.TestStep{Config: plain, ExpectNonEmptyPlan: true, Check: hidden("0")},
		resource.TestStep{Config: plain, ConfigPlanChecks: updatesSchema, Check: w.equal("orders")},
		resource.TestStep{Config: masked, Check: hidden("200")})
}

func TestASchemaOfADatabaseThatTheSameApplyCreates(t *testing.T) {
	w := newWorld(t, orders)
	w.source.Close()
	url := w.source.Server.URL("postgres", w.source.Name+"_new")
	create := fmt.Sprintf("%s -Xqc 'create database %s_new template %[2]s' '%s'", w.source.Server.Tool("psql"), w.source.Name, w.source.Server.URL("postgres", "postgres"))
	w.run(resource.TestStep{
		Config: strings.Replace(providerBlock("unknown", w.target.URL()), `"unknown"`, "terraform_data.db.output", 1) + schemaResources("") + fmt.Sprintf(`resource "terraform_data" "db" {
			input = %q
			provisioner "local-exec" { command = %q }
		}`, url, create),
		Check: w.equal("orders"),
	})
}

func TestSourceTablesDescribeWhatAutoWouldDo(t *testing.T) {
	w := newWorld(t, shopTables+"analyze orders")
	const tables = "data.replication_source_tables.all"
	var checks []resource.TestCheckFunc
	for attribute, value := range map[string]string{
		"%": "3", "public.orders.key_columns.0": "id", "public.orders.method": "trigger", "public.orders.estimated_rows": "100",
		`public."Lines".name`: `"Lines"`, `public."Lines".method_reason`: "it has no key",
	} {
		checks = append(checks, resource.TestCheckResourceAttr(tables, "tables."+attribute, value))
	}
	w.run(resource.TestStep{
		Config: w.provider() + `data "replication_source_tables" "all" { exclude = ["audit*"] }`,
		Check:  resource.ComposeTestCheckFunc(append(checks, resource.TestMatchResourceAttr(tables, "tables.public.orders.size_bytes", regexp.MustCompile(`^\d{4,}$`)))...),
	})
}
