package cli_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
)

func (w world) example(path string) string {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(rig.Root(w.t), "examples", path))
	pgtest.Must(w.t, err)
	return string(content)
}

func TestTheQuickstart(t *testing.T) {
	w := newWorld(t)
	w.Example("quickstart")
	w.source.Exec(w.example("quickstart/shop.sql"))
	w.Must("terraform", "init")
	w.ended(w.Apply(), 0, "healthy = true")
	w.source.Exec("update orders set total = 0 where id = 1")
	w.want("sync shop", 0)
	w.target.WantEqual(w.source, "customers", "orders")
	w.wantEmptyPlan()
	w.Destroy()
	w.source.WantNothingOfOurs()
}

// reference applies the reference pages' examples, which are one configuration.
func (w world) reference(patterns ...string) (examples fs.FS) {
	t := w.t
	t.Helper()
	w.source.Exec(w.example("quickstart/shop.sql"))
	examples = os.DirFS(filepath.Join(rig.Root(t), "examples"))
	for _, pattern := range append(patterns, "provider/*.tf", "resources/*/*.tf", "data-sources/*/*.tf") {
		for _, path := range glob(t, examples, pattern) {
			w.Write(strings.ReplaceAll(path, "/", "_"), w.example(path))
		}
	}
	databases := w.Env[:2]
	w.Env = append(w.Env[2:], "TF_VAR_password="+pgtest.Password,
		"TF_VAR_source_url="+strings.Replace(w.source.URL(), ":"+pgtest.Password, "", 1), "TF_VAR_target_url="+w.target.URL())
	w.Must("terraform", "init")
	w.Apply()
	w.target.WantEqual(w.source, "customers", "orders")
	w.wantEmptyPlan()

	w.Env = append(w.Env, databases...)
	return examples
}

func TestTheActionExamples(t *testing.T) {
	w := newWorld(t)
	w.needs("plan", "-invoke", "actions need Terraform 1.14")
	w.reference("actions/*/action.tf")
	invoke := func(action string) rig.Result {
		return w.Run("terraform", "apply", "-auto-approve", "-invoke=action."+action)
	}
	w.ended(invoke("replication_verify.shop"), 0, "public.orders: equal")
	w.target.Exec("delete from orders where id = 499")
	w.ended(invoke("replication_verify.shop"), 1, "public.orders: 1 missing")
	w.ended(invoke("replication_sync.large_orders"), 0, "target/shop: 1 inserted")
	w.target.WantEqual(w.source, "orders")
}

func TestTheReferenceExamples(t *testing.T) {
	w := newWorld(t)
	examples := w.reference()
	for _, path := range glob(t, examples, "resources/*/import.sh") {
		script := w.example(path)
		w.Must("terraform", "state", "rm", strings.Fields(script)[2])
		w.Must("terraform", strings.Fields(script)[1:]...)
	}
	w.wantEmptyPlan()
	w.Destroy()
	w.source.WantNothingOfOurs()
}

func glob(t *testing.T, examples fs.FS, pattern string) []string {
	t.Helper()
	paths, err := fs.Glob(examples, pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no example matches %s: %v", pattern, err)
	}
	return paths
}
