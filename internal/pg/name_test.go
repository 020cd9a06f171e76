package pg_test

import (
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"terraform-provider-replication/internal/pg"
)

func TestSpellingsOfATableName(t *testing.T) {
	for text, want := range map[string]pg.Name{
		"orders":                {"public", "orders"},
		"  Sales . Orders\n":    {"sales", "orders"},
		"\u00a0orders\u00a0":    {"public", "orders"},
		`"Sales"."Order Lines"`: {"Sales", "Order Lines"},
		`"a.b"`:                 {"public", "a.b"},
		`s."it's ""odd"""`:      {"s", `it's "odd"`},
		"ÉTÉ":                   {"public", "ÉtÉ"},
		"2024_orders":           {"public", "2024_orders"},
		`"t; drop table t; --"`: {"public", "t; drop table t; --"},
	} {
		if got, err := pg.ParseName(text); err != nil || got != want {
			t.Errorf("%q is %#v, %v; want %#v", text, got, err, want)
		}
	}
}

func TestMalformedNamesSayWhy(t *testing.T) {
	for text, phrase := range map[string]string{
		"":                      "missing",
		"a.":                    "missing",
		`"open`:                 "double quotes",
		"'orders'":              "double quotes",
		"`orders`":              "double quotes",
		"Order Lines":           "needs double quotes",
		"a,b":                   "needs double quotes",
		"db.s.t":                "more than two parts",
		strings.Repeat("é", 32): "63 bytes",
	} {
		if _, err := pg.ParseName(text); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q gives %v, want %q", text, err, phrase)
		}
	}
}

func TestEveryNameSurvivesItsSpelling(t *testing.T) {
	identifier := rapid.StringN(1, -1, 63).Filter(func(s string) bool { return !strings.Contains(s, "\x00") })
	rapid.Check(t, func(t *rapid.T) {
		name := pg.Name{Schema: identifier.Draw(t, "schema"), Table: identifier.Draw(t, "table")}
		for _, text := range []string{name.String(), name.SQL()} {
			if got, err := pg.ParseName(text); err != nil || got != name {
				t.Fatalf("%q is %#v, %v", text, got, err)
			}
		}
	})
}

func TestPrintableTextHasNoControlCharacter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if text := pg.Printable(rapid.String().Draw(t, "text")); strings.ContainsFunc(text, unicode.IsControl) {
			t.Fatalf("%q", text)
		}
	})
}

func FuzzName(f *testing.F) {
	for _, seed := range []string{"orders", ` S . "a""b.c" `, "É$1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := pg.ParseName(text)
		if err != nil {
			return
		}
		for _, spelling := range []string{name.String(), name.SQL()} {
			if again, err := pg.ParseName(spelling); err != nil || again != name {
				t.Fatalf("%q is %#v, and %q is %#v, %v", text, name, spelling, again, err)
			}
		}
	})
}
