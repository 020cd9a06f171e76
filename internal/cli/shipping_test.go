package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

func TestTheShippingExample(t *testing.T) {
	w := newWorld(t)
	aurora, borealis := w.target, w.target.Server.Database(t)
	w.define("AURORA", aurora.URL())
	// The vessel has the binary and its own database, and nothing else.
	vessel := world{home.New(t, borealis, borealis), t, borealis, borealis}
	vessel.Env = []string{"REPLICATION_DATABASE_SHIP=" + borealis.URL()}
	mail := filepath.Join(w.Dir, "bundles", "borealis")
	receive := func(code int, phrases ...string) {
		vessel.want("bundle import "+mail+" --database Ship", code, phrases...)
	}
	w.Example("shipping")
	w.source.Exec(w.example("shipping/schema.sql"))
	w.Must("terraform", "init")
	w.plan(2, "public.certificates(type_id) -> public.certificate_types(id)", "public.contracts(crew_id) -> public.crew(id)")
	w.Apply()
	receive(0, "4 applied")
	const aboard = "select array(select id from crew order by 1), array(select state from contracts order by id), array(select id from certificates order by 1)"
	aurora.Want(aboard, "{1},{open},{11}")
	borealis.Want(aboard, "{3},{open},{31}")

	// Time passes: one route ends and the next comes near, though no crew member's row changes.
	w.source.Exec("update routes set starts_on = starts_on - 31, ends_on = ends_on - 31 where vessel_id = 1; update contracts set state = 'closed' where id = 1")
	w.want("sync aurora", 0)
	aurora.Want(aboard, "{1,2},{closed,open},{11,21}")
	w.want("status aurora", 0, "scope of public.contracts: public.contracts(crew_id) -> public.crew(id); public.crew where exists")
	w.want("verify aurora", 0)
	w.wantEmptyPlan()

	// Both vessels add a certificate under one key, and the second is too late.
	aurora.Exec("insert into certificates values (50, 2, 1)")
	borealis.Exec("insert into certificates values (50, 3, 1), (51, 3, 1)")
	w.want("sync aurora", 0, "1 edits went back")
	vessel.want("bundle export Borealis --directory "+mail, 0, "2 edits exported")
	w.want("bundle import "+mail+" --database source", 0, "1 edits taken, 1 in replication.conflicts")
	w.want("status borealis", 0, "1 in replication.conflicts")
	lost := regexp.MustCompile(`Wrote (.*)`).FindStringSubmatch(w.want("bundle export borealis", 0))[1]
	pgtest.Must(t, os.Remove(lost))
	w.source.Exec("update contracts set state = 'renewed' where id = 3")
	w.want("run --once", 0)
	w.want("sync borealis", 0, "Wrote")
	receive(1, "wait for "+filepath.Base(lost))
	w.want("bundle export borealis --full", 0)
	receive(0, "1 applied")
	borealis.Want(aboard, "{3},{renewed},{31,51}")
	w.want("bundle export aurora", 2, "writes to a database")

	// One apply takes an edit of a restriction to the rows.
	w.Write("main.tf", strings.Replace(w.example("shipping/main.tf"), "'medical'", "'safety'", 1))
	w.Apply()
	receive(0)
	borealis.Want(aboard, "{3},{renewed},{32}")
	w.wantEmptyPlan()
	w.source.Exec("delete from replication.conflicts")
	w.Destroy()
	w.source.WantNothingOfOurs()
}

func TestAWorkerWritesBundlesAndReturnsEdits(t *testing.T) {
	w := newWorld(t)
	w.source.Exec(orders)
	w.Configure("shop", `schedule = "continuous"`, "source_table = \"orders\"\ntwo_way = true")
	w.Write("files.tf", `resource "replication_policy" "files" {
			name      = "files"
			directory = "out"
			schedule  = "1s"
		}
		resource "replication_table" "files" {
			policy       = replication_policy.files.id
			source_table = "orders"
		}`)
	w.Require()
	w.Apply()
	worker := w.Start(rig.Name, "run")
	w.target.Exec("delete from orders where id = 1")
	pgtest.Eventually(t, "the edit is in a bundle", func() bool {
		files, _ := filepath.Glob(filepath.Join(w.Dir, "out", "*.bundle"))
		return len(files) == 2
	})
	worker.Signal(syscall.SIGTERM)
	worker.Wait()
	w.Destroy()
	w.source.WantNothingOfOurs()
	w.source.Want("select count(*) from orders", "99")
}
