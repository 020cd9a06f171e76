//go:build unix

// Package rig drives the real binary and the real Terraform CLI, for tests, the demo and the benchmarks.
// It imports pgtest.
package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"terraform-provider-replication/internal/pgtest"
)

// Name is the binary's name.
const Name = "terraform-provider-replication"

// Root is the directory of the checkout.
func Root(t pgtest.T) string {
	t.Helper()
	goMod, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	pgtest.Must(t, err)
	return filepath.Dir(strings.TrimSpace(string(goMod)))
}

func tempDir(t pgtest.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "replication-rig-")
	pgtest.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Home is a home directory in which the binary has installed itself as a plugin.
type Home struct{ Dir, Binary string }

// Install builds the binary, unless TEST_BINARY names one, and runs its install-plugin.
func Install(t pgtest.T) Home {
	t.Helper()
	home := Home{Dir: tempDir(t), Binary: os.Getenv("TEST_BINARY")}
	if home.Binary == "" {
		home.Binary = filepath.Join(home.Dir, Name)
		if output, err := exec.CommandContext(context.Background(), "go", "build", "-o", home.Binary, Root(t)).CombinedOutput(); err != nil {
			t.Fatalf("go build: %v\n%s", err, output)
		}
	}
	(&Rig{t: t, home: home}).Must(Name, "install-plugin")
	return home
}

// Rig is a user's working directory and environment.
type Rig struct {
	Dir string
	Env []string

	t    pgtest.T
	home Home
}

// New returns an empty working directory, with databases source and target in its environment.
func (h Home) New(t pgtest.T, source, target *pgtest.DB) *Rig {
	t.Helper()
	return &Rig{t: t, home: h, Dir: tempDir(t), Env: []string{"REPLICATION_DATABASE_SOURCE=" + source.URL(), "REPLICATION_DATABASE_TARGET=" + target.URL()}}
}

// Write puts a file in the directory.
func (r *Rig) Write(name, content string) {
	r.t.Helper()
	pgtest.Must(r.t, os.WriteFile(filepath.Join(r.Dir, name), []byte(content), 0o600))
}

// Example copies a directory under examples.
func (r *Rig) Example(name string) {
	r.t.Helper()
	pgtest.Must(r.t, os.CopyFS(r.Dir, os.DirFS(filepath.Join(Root(r.t), "examples", name))))
}

// Require writes the block that requires the provider, and runs terraform init.
func (r *Rig) Require() {
	r.t.Helper()
	r.Write("versions.tf", `terraform {
		required_providers { replication = { source = "terraform.local/replication/replication" } }
	}`)
	r.Must("terraform", "init")
}

// Configure writes a policy with some attributes and a table for each of tables, which are attributes too.
func (r *Rig) Configure(name, policy string, tables ...string) {
	r.t.Helper()
	var config strings.Builder
	fmt.Fprintf(&config, "resource \"replication_policy\" \"p\" {\nname = %q\n%s\n}\n", name, policy)
	for i, table := range tables {
		fmt.Fprintf(&config, "resource \"replication_table\" \"t%d\" {\npolicy = replication_policy.p.id\n%s\n}\n", i, table)
	}
	r.Write("main.tf", config.String())
}

// Command prepares the binary, by Name, or another program. TEST_TERRAFORM can stand for terraform.
func (r *Rig) Command(program string, args ...string) *exec.Cmd {
	if other := os.Getenv("TEST_TERRAFORM"); program == "terraform" && other != "" {
		program = other
	} else if program == Name {
		program = r.home.Binary
	}
	command := exec.CommandContext(context.Background(), program, args...)
	command.Dir = r.Dir
	// Nothing else is inherited, so the user's own databases and Terraform settings are out of reach.
	command.Env = append([]string{"HOME=" + r.home.Dir, "PATH=" + os.Getenv("PATH"), "CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color"}, r.Env...)
	return command
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
	State          *os.ProcessState
}

// Run runs a command to its end.
func (r *Rig) Run(program string, args ...string) Result {
	r.t.Helper()
	return r.Start(program, args...).Wait()
}

// Must is Run for a command that must succeed.
func (r *Rig) Must(program string, args ...string) Result {
	r.t.Helper()
	result := r.Run(program, args...)
	if result.Code != 0 {
		r.t.Fatalf("%s %s: exit %d\n%s%s", program, strings.Join(args, " "), result.Code, result.Stdout, result.Stderr)
	}
	return result
}

// Apply runs terraform apply.
func (r *Rig) Apply() Result {
	r.t.Helper()
	return r.Must("terraform", "apply", "-auto-approve")
}

// Destroy runs terraform destroy.
func (r *Rig) Destroy() {
	r.t.Helper()
	r.Must("terraform", "destroy", "-auto-approve")
}
