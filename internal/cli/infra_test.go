package cli_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-replication/internal/pgtest"
)

func (w world) plan(code int, phrases ...string) string {
	w.t.Helper()
	return w.ended(w.Run("terraform", "plan", "-detailed-exitcode"), code, phrases...)
}

// define points a database's name at a URL.
func (w world) define(name, url string) { w.Env = append(w.Env, "REPLICATION_DATABASE_"+name+"="+url) }

func (w world) needs(command, flag, why string) {
	w.t.Helper()
	if result := w.Run("terraform", command, "-help"); result.Code != 0 || !strings.Contains(result.Stdout, flag) {
		w.t.Skip(why)
	}
}

func TestThePlanSaysWhatApplyWillInstallOrRefuseAndOnlyReads(t *testing.T) {
	w := newWorld(t)
	w.source.Exec(orders + "create table lines (id int primary key)")
	w.target.Exec("create table taken (id int primary key); insert into taken values (1)")
	w.Configure("shop", "", `source_table = "orders"`, "source_table = \"lines\"\nmethod = \"cdc\"", `source_table = "absent"`, "source_table = \"lines\"\ntarget_table = \"taken\"")
	w.Require()
	w.plan(2, "Apply will install triggers on the source", "public.orders will get", "Apply will install a slot",
		"apply would refuse public.absent", "no such table", "public.taken on database \"target\" already has rows")
	w.source.WantNothingOfOurs()
	w.target.WantNothingOfOurs()
}

func TestAReaderRolePlansAndSeesDriftButNoRows(t *testing.T) {
	w := newWorld(t)
	w.source.Exec(`create schema sales; create type sales.kind as enum ('a'); create table sales.orders (id int primary key, kind sales.kind);
		create table sales.lines (id int primary key); insert into sales.orders values (1)`)
	onTarget := w.target.NewRole()
	w.source.Exec(fmt.Sprintf("create role %s login password '%s'", onTarget.Role, pgtest.Password))
	onSource := w.source.Server.Connect(t, onTarget.Role, w.source.Name)
	tables := []string{"source_table = \"sales.orders\"\nmasks = { kind = \"null\" }\ncopy_indexes = true", "source_table = \"sales.lines\"\nmethod = \"cdc\""}
	readers := fmt.Sprintf("reader_roles = [%q]", onTarget.Role)
	w.Configure("shop", readers, tables...)
	w.Require()
	w.Apply()

	owners := w.Env
	w.define("SOURCE", onSource.URL())
	w.define("TARGET", onTarget.URL())
	w.wantEmptyPlan()
	w.source.Exec("insert into sales.orders values (2)")
	w.want("status", 0, "sales.orders ready trigger", " 1 1 0")
	w.source.Exec("alter table sales.orders disable trigger all")
	w.Configure("shop", readers, append(tables, "source_table = \"sales.lines\"\ntarget_table = \"more\"")...)
	if output := w.plan(2, "trigger is disabled", "Apply will install triggers"); strings.Contains(output, "refuse") {
		t.Fatal(output)
	}
	if onSource.Try("select keys from replication.queue") == nil || onTarget.Try("table sales.orders") == nil || onTarget.Try("delete from replication.tables") == nil {
		t.Fatal("the reader has more than it needs")
	}

	w.Env = owners[:2]
	w.Configure("shop", "", tables...)
	w.Apply()
	for _, db := range []*pgtest.DB{w.source, w.target} {
		db.Exec("drop role " + onTarget.Role) // which fails while it has any privilege
	}
}

const nowhere = "postgres://nobody@127.0.0.1:1/none"

func TestAnUnreachableDatabaseKeepsStateUntilADestroyIsForced(t *testing.T) {
	for _, end := range []string{"SOURCE", "TARGET"} {
		t.Run(end, func(t *testing.T) {
			w := shop(t, "")
			w.Write("status.tf", `data "replication_status" "s" { policy = replication_policy.p.id }`)
			both := w.Env
			w.define(end, nowhere)
			w.plan(0, fmt.Sprintf("Database %q cannot be reached", strings.ToLower(end)))
			w.ended(w.Run("terraform", "destroy", "-auto-approve"), 1, "force_destroy = true")
			w.Configure("shop", "force_destroy = true", `source_table = "orders"`)
			w.Apply()
			w.ended(w.Run("terraform", "destroy", "-auto-approve"), 0, "Destroyed by force", "cleanup")

			if end == "TARGET" {
				uid := regexp.MustCompile(`run cleanup (\S+)`).FindStringSubmatch(w.want("cleanup", 2, "triggers for target/shop/public.orders", "kept"))
				w.Env = both[:1]
				w.want("cleanup "+uid[1], 0, "removed")
			} else {
				w.Env = both[:2]
				w.want("cleanup --dry-run", 1, "abandoned")
				w.want("cleanup --json", 0, `"removed": true`)
			}
			w.source.WantNothingOfOurs()
			w.want("cleanup", 0, "nothing to clean up")
		})
	}
}

func TestCleanupRemovesEveryKindOfLeftoverAndNothingInUse(t *testing.T) {
	w := shop(t, "")
	abandoned := world{home.New(t, w.source, w.target), t, w.source, w.target}
	abandoned.Configure("old", "", "source_table = \"orders\"\ntarget_table = \"a\"", "source_table = \"orders\"\ntarget_table = \"b\"\nmethod = \"cdc\"",
		"source_table = \"marked\"\nmethod = \"modified_at\"\ncursor = \"at\"\ninstall_watermark = true")
	w.source.Exec("create table marked (id int primary key)")
	abandoned.Require()
	abandoned.Apply()
	w.want("cleanup", 0, "nothing to clean up")
	w.target.Exec("delete from replication.policies where name = 'old'")
	w.want("cleanup", 0, "triggers for target/old/public.a removed", "watermark on public.marked removed", "slot and publication removed")
	w.wantEmptyPlan()
	w.Destroy()
	w.source.WantNothingOfOurs()
}

func TestNoPasswordReachesStateCatalogOrLogs(t *testing.T) {
	w := newWorld(t)
	log := filepath.Join(w.Dir, "trace.log")
	w.Env = append(w.Env, "TF_LOG=TRACE", "TF_LOG_PATH="+log)
	w.reference()
	state := w.Must("terraform", "state", "pull").Stdout
	var private strings.Builder
	for _, match := range regexp.MustCompile(`"private": "([^"]*)"`).FindAllStringSubmatch(state, -1) {
		outer, _ := base64.StdEncoding.DecodeString(match[1])
		var keys map[string][]byte
		pgtest.Must(t, json.Unmarshal(outer, &keys))
		private.Write(keys["memory"])
	}
	logged, err := os.ReadFile(log)
	pgtest.Must(t, err)
	dump := w.Must(w.target.Server.Tool("pg_dump"), "-n", "replication", w.target.URL()).Stdout
	for what, text := range map[string]string{"state": state, "private state": private.String(), "log": string(logged), "catalog": dump} {
		if strings.Contains(text, pgtest.Password) || !strings.Contains(text, "orders") {
			t.Errorf("the %s has the password, or is empty", what)
		}
	}
}

func TestGeneratedConfigurationPlansNothing(t *testing.T) {
	w := newWorld(t)
	w.source.Exec(orders + "create schema s; create table s.t (id int primary key, o int references orders)")
	w.Configure("shop", "schedule = \"24h\"\nparameters = { n = 5 }\nrestrictions = { Orders = { where = \"id < @n\" } }",
		"source_table = \"orders\"\nmode = \"history\"\nretention = \"48h\"\nmasks = { total = \"0\" }")
	w.Write("schema.tf", "resource \"replication_schema\" \"s\" {\npolicy = replication_policy.p.id\nsource_schema = \"s\"\n}")
	w.Require()
	w.Apply()

	other := world{home.New(t, w.source, w.target), t, w.source, w.target}
	other.Configure("shop", "")
	other.Require()
	other.plan(2, "already exists", `import it with the id "target/shop"`)
	var imports strings.Builder
	for kind, id := range map[string]string{"policy": "Target/Shop", "table": "target/shop/Orders", "schema": "target/shop/s"} {
		fmt.Fprintf(&imports, "import {\nto = replication_%s.x\nid = %q\n}\n", kind, id)
	}
	other.Write("main.tf", imports.String())
	other.ended(other.Run("terraform", "plan", "-generate-config-out=generated.tf"), 0, "3 to import, 0 to add, 0 to change")
	other.Apply()
	other.wantEmptyPlan()
}

func TestQueryListsWhatTheCatalogsHold(t *testing.T) {
	w := newWorld(t)
	w.needs("query", "-generate-config-out", "list resources need Terraform 1.14")
	w.reference("list-resources/*/*.hcl")
	w.ended(w.Run("terraform", "query"), 0, "target/nightly", "target/shop/public.orders", "target/nightly/archive")
}

func TestTheModules(t *testing.T) {
	for module, check := range map[string][2]string{
		"reporting-replica": {"select count(*) from orders", "50000"},
		"masked-staging":    {"select (select name = md5('Customer 1') from customers where id = 1), (select count(*) from orders o where to_json(o)::text !~ 'total')", "t,1000"},
	} {
		t.Run(module, func(t *testing.T) {
			w := newWorld(t)
			w.source.Exec(w.example("quickstart/shop.sql"))
			w.Example("modules/" + module)
			w.Must("terraform", "init")
			w.ended(w.Run("terraform", "test"), 0, "passed, 0 failed")
			w.target.Want(check[0], check[1])
			w.source.WantNothingOfOurs()
		})
	}
}
