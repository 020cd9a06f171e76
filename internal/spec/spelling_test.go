package spec_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"terraform-provider-replication/internal/spec"
)

func spellings[T comparable](t *testing.T, parse func(string) (T, error), want T, good, bad []string) {
	t.Helper()
	for _, text := range good {
		if got, err := parse(text); err != nil || got != want {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range append(bad, "", " ") {
		if got, err := parse(text); err == nil {
			t.Errorf("%q is %v, want an error", text, got)
		}
	}
}

func TestSpellingsAgree(t *testing.T) {
	spellings(t, spec.ParseDuration, 24*time.Hour, []string{"1d", "24h", " 24H ", "23h 60m", "1440m", "1 d"}, []string{"24", "-1d", "0s", "1,5h", "1y"})
	spellings(t, spec.ParseMethod, spec.FullTable, []string{"full_table", "Full-Table", " FULL TABLE "}, []string{"full"})
	spellings(t, spec.ParseRecheck, "1d", []string{"24h", "1D"}, []string{"sometimes"})
	spellings(t, spec.ParseBacklog, 1_500_000_000, []string{"1.5GB", "1500 mb", " 1.5 G "}, []string{"1,5GB", "10", "-1GB", "lots"})
	spellings(t, spec.ParsePolicyID, spec.PolicyID{Database: "eu_west", Name: "shop"}, []string{"eu_west/shop", "EU-West / Shop "}, []string{"shop", "a/b/c", "postgres://u:p@h/d"})
}

func TestFormattedValuesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(1e6, 1<<50).Draw(t, "size")
		if got, err := spec.ParseBacklog(spec.FormatBacklog(size)); err != nil || got != size {
			t.Fatalf("%d came back as %d, %v", size, got, err)
		}
		d := time.Duration(rapid.Int64Range(1, 1e10).Draw(t, "milliseconds")) * time.Millisecond
		if got, err := spec.ParseDuration(spec.FormatDuration(d)); err != nil || got != d {
			t.Fatalf("%s came back as %s, %v", d, got, err)
		}
	})
}
