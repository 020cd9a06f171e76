package cli_test

import (
	"encoding/json"
	"strings"
	"testing"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

// These tests run the real binary, installed as a user would install it.
var home rig.Home

func TestMain(m *testing.M) {
	rig.Main(func(p *rig.Program) int {
		home = rig.Install(p)
		return m.Run()
	})
}

type world struct {
	*rig.Rig
	t              *testing.T
	source, target *pgtest.DB
}

func newWorld(t *testing.T) world {
	t.Helper()
	t.Parallel()
	source, target := pgtest.Databases(t)
	return world{home.New(t, source, target), t, source, target}
}

const orders = "create table orders (id int primary key, total numeric); insert into orders select g, g from generate_series(1, 100) g;"

// shop has policy shop applied, with table orders.
func shop(t *testing.T, policy string) world {
	t.Helper()
	w := newWorld(t)
	w.source.Exec(orders)
	w.Configure("shop", policy, `source_table = "orders"`)
	w.Require()
	w.Apply()
	return w
}

// want runs a command line of ours, and checks its exit code and that its output has the phrases.
func (w world) want(line string, code int, phrases ...string) string {
	w.t.Helper()
	return w.ended(w.Run(rig.Name, strings.Fields(line)...), code, phrases...)
}

func (w world) ended(result rig.Result, code int, phrases ...string) string {
	w.t.Helper()
	output := strings.Join(strings.Fields(result.Stdout+result.Stderr), " ")
	if result.Code != code || strings.Contains(output, pgtest.Password) {
		w.t.Fatalf("exit %d, want %d and no password:\n%s%s", result.Code, code, result.Stdout, result.Stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			w.t.Fatalf("the output lacks %q:\n%s%s", phrase, result.Stdout, result.Stderr)
		}
	}
	return result.Stdout
}

func (w world) wantEmptyPlan() {
	w.t.Helper()
	w.Must("terraform", "plan", "-detailed-exitcode")
}

func decode[T struct{ Tables []map[string]json.RawMessage } | map[string]json.RawMessage](t *testing.T, text string) (value T) {
	t.Helper()
	pgtest.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func TestSyncStatusAndVerify(t *testing.T) {
	w := shop(t, "")
	w.source.Exec("update orders set total = 0 where id <= 3; delete from orders where id = 100")
	w.want("status", 0, "target/shop: healthy", "public.orders ready trigger", " 4 100 0 auto:")
	w.want("verify shop", 0, "public.orders 0 0 0 4 equal")
	w.want("sync SHOP --table Orders", 0, "public.orders 0 3 1", "1 of 1 tables up to date")
	w.target.WantEqual(w.source, "orders")

	w.target.Exec("delete from orders where id = 8; update orders set total = -1 where id = 9")
	w.want("verify target/shop", 1, "public.orders missing (8)", "public.orders different (9)")
	w.want("verify shop --repair", 0, "repaired")
	w.target.WantEqual(w.source, "orders")

	w.target.Exec("delete from orders where id = 8")
	report := decode[struct{ Tables []map[string]json.RawMessage }](t, w.want("sync shop --full --json", 0))
	status := decode[map[string]json.RawMessage](t, w.want("status shop --json", 0))
	if got := string(report.Tables[0]["rows_inserted"]) + " " + string(status["healthy"]); got != "1 true" {
		t.Fatalf("rows_inserted and healthy are %s", got)
	}
}

func TestExitCodes(t *testing.T) {
	w := shop(t, "")
	w.want("sync", 2, "name one policy")
	w.want("sync shops", 2, `no policy "shops"`, "target/shop")
	w.want("sync shop --table absent", 2, "public.absent is not one of the policy's tables")
	w.want("snyc", 2, "Did you mean this? sync")

	w.target.Exec("alter table orders add check (total >= 0)")
	w.source.Exec("update orders set total = -1 where id = 1")
	w.want("sync shop", 2, "public.orders", "check constraint")
	w.want("status shop", 1, "unhealthy", "failed")

	w.Env = nil
	w.want("status", 2, "REPLICATION_DATABASE_SOURCE")
}

func TestANameCannotSteerTheTerminal(t *testing.T) {
	w := newWorld(t)
	w.source.Exec("create table \"a\x1b[2J\nb\" (id int primary key)")
	w.Configure("shop", "", `source_table = "\"a\u001b[2J\nb\""`)
	w.Require()
	w.Apply()
	if output := w.want("status", 0, `a\x1b[2J\nb`) + w.want("status --json", 0); strings.Contains(output, "\x1b") {
		t.Fatalf("%q", output)
	}
}

func TestThePlanWarnsOfRowsThatAnEditAffects(t *testing.T) {
	w := shop(t, "")
	w.Configure("shop", "", "source_table = \"orders\"\nwhere = \"id < 5\"")
	w.ended(w.Run("terraform", "plan"), 0, "Rows of public.orders are affected", "will be deleted")
	w.Configure("shop", "", "source_table = \"orders\"\nmode = \"history\"\nmasks = { total = \"0\" }")
	w.ended(w.Run("terraform", "plan"), 0, "will still hold unmasked")
}
