//go:build unix

package rig

import "testing"

func TestACleanupMayFailOrAddAnother(t *testing.T) {
	var p Program
	var order string
	p.exiting.Store(true)
	p.Cleanup(func() { order += "c" })
	p.Cleanup(func() { p.exit(1) })
	p.Cleanup(func() {
		order += "a"
		p.Cleanup(func() { order += "b" })
	})
	if p.cleanUp(); order != "abc" {
		t.Errorf("cleanups ran as %q", order)
	}
}
