package provider_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"

	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/provider"
)

func TestMain(m *testing.M) {
	// The user's own Terraform settings must be out of reach.
	pgtest.HideUserDatabases()
	for name, value := range map[string]string{
		"TF_ACC": "1", "TF_CLI_CONFIG_FILE": os.DevNull, "CHECKPOINT_DISABLE": "1", "TF_ACC_TERRAFORM_PATH": os.Getenv("TEST_TERRAFORM"),
		"TF_ACC_PROVIDER_HOST": "terraform.local", "TF_ACC_PROVIDER_NAMESPACE": "replication",
	} {
		os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

const (
	orders = "create table orders (id int primary key, total numeric, changed timestamptz default now()); insert into orders select g, g from generate_series(1, 100) g;"
	table  = "replication_table.t"
	policy = "replication_policy.p"
)

// world is two databases, and configurations that reach them.
type world struct {
	t              *testing.T
	source, target *pgtest.DB
}

func newWorld(t *testing.T, sourceSQL string) world {
	t.Helper()
	t.Parallel()
	source, target := pgtest.Databases(t)
	source.Exec(sourceSQL)
	return world{t, source, target}
}

const required = `terraform {
	required_providers { replication = { source = "terraform.local/replication/replication" } }
}
`

func providerBlock(source, target string) string {
	return required + fmt.Sprintf(`provider "replication" {
		databases = { source = { url = %q }, target = { url = %q } }
	}
	`, source, target)
}

func (w world) provider() string { return providerBlock(w.source.URL(), w.target.URL()) }

func resources(policy, table string) string {
	return fmt.Sprintf(`resource "replication_policy" "p" {
		name = "shop"
		%s
	}
	resource "replication_table" "t" {
		policy = replication_policy.p.id
		%s
	}
	`, strings.ReplaceAll(policy, ";", "\n"), strings.ReplaceAll(table, ";", "\n"))
}

// config has one policy and one table, with attributes separated by semicolons.
func (w world) config(policy, table string) string { return w.provider() + resources(policy, table) }

func (w world) orders(attributes string) string {
	return w.config("", `source_table = "orders";`+attributes)
}

// run runs the steps. After each that applies, the plan must be empty. After the destroy the source must be clean.
func (w world) run(steps ...resource.TestStep) {
	w.t.Helper()
	w.test(resource.TestCase{Steps: steps})
}

func (w world) test(c resource.TestCase) {
	w.t.Helper()
	p := provider.New("test")
	defer p.Close()
	c.ProtoV6ProviderFactories = map[string]func() (tfprotov6.ProviderServer, error){"replication": providerserver.NewProtocol6WithError(p)}
	resource.Test(w.t, c)
	w.source.WantNothingOfOurs()
}

func plans(address string, action plancheck.ResourceActionType) resource.ConfigPlanChecks {
	return resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{plancheck.ExpectResourceAction(address, action)}}
}

var updatesTable = plans(table, plancheck.ResourceActionUpdate)

// says matches phrases in order, however Terraform wraps them.
func says(phrases ...string) *regexp.Regexp {
	for i, phrase := range phrases {
		phrases[i] = strings.Join(strings.Fields(regexp.QuoteMeta(phrase)), `\s+`)
	}
	return regexp.MustCompile("(?s)" + strings.Join(phrases, ".*"))
}
