// Command terraform-provider-replication is a provider when Terraform starts it, and a command line otherwise.
package main

import (
	"context"
	"log"
	"os"
	"runtime/debug"

	"terraform-provider-replication/internal/cli"
	"terraform-provider-replication/internal/provider"
)

// version is set by a release build.
var version = cli.DevelopmentVersion

func main() {
	// The live heap is small beside what passes through it, so the default would collect all the time.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(192 << 20)
	if len(os.Args) > 1 || os.Getenv("TF_PLUGIN_MAGIC_COOKIE") == "" {
		os.Exit(cli.Run(context.Background(), version, os.Args[1:], os.Stdout, os.Stderr))
	}
	if err := provider.Serve(context.Background(), version); err != nil {
		log.Fatal(err)
	}
}
