package spec

import (
	"slices"
	"strings"
	"testing"
)

func TestParametersAreReplacedOnlyInCode(t *testing.T) {
	p := Parameters{"site": `it's \ @site`}
	const value = ` E'it''s \\ @site' `
	for sql, want := range map[string]string{
		"a = @site":                        "a = " + value,
		"a<@Site and@site::int>0":          "a<" + value + " and" + value + "::int>0",
		"'@site' || e'\\'@site' || \"@x\"": "",
		"$$ @x $$ || $a$ $$ @x $a$":        "",
		"a -- it's @x\n/* /* @x */ @x */":  "",
		"t <@array[1] or v @@to_tsquery()": "",
		"a$b$ = @site and c$b$ = @ d":      "a$b$ = " + value + " and c$b$ = @ d",
		"name'\\' = @site":                 "name'\\' = " + value,
	} {
		if want == "" {
			want = sql
		}
		if got, _, err := p.Expand(sql); err != nil || got != want {
			t.Errorf("%s gives %s, %v", sql, got, err)
		}
	}
	if _, _, err := p.Expand("a = @sight"); err == nil || !strings.Contains(err.Error(), `["site"]`) {
		t.Errorf("an unknown parameter gives %v", err)
	}
}

func TestSpellingsOfAForeignKey(t *testing.T) {
	for text, want := range map[string]string{
		`Store ( Manager_ID , "A,b" )`: `public.store(manager_id, "A,b")`, `s."x(y"(a)`: `s."x(y"(a)`,
		"Store_FK": "store_fk", "store.fk": "public.store.fk", `s.store."F.K"`: `s.store."F.K"`,
	} {
		if got, err := ParseForeignKey(" " + text + " "); err != nil || got.String() != want {
			t.Errorf("%s gives %s, %v", text, got, err)
		}
	}
}

// Whatever a value holds, it stays one constant: a second pass finds no parameter in it, and still finds one after it.
func FuzzParameters(f *testing.F) {
	f.Add("a = @site and e'\\'' <> $x$ @y $x$ /* @z */", `'\ @site --`)
	f.Fuzz(func(t *testing.T, sql, value string) {
		p := Parameters{"site": value, "last": ""}
		_, before, err := p.Expand(sql + "\n @last")
		if err != nil {
			return
		}
		expanded, _, err := p.Expand(sql)
		if err != nil {
			return
		}
		_, after, err := p.Expand(expanded + "\n @last")
		if err != nil || slices.Contains(after, "site") || !strings.Contains(strings.ToLower(sql), "@last") && slices.Contains(before, "last") != slices.Contains(after, "last") {
			t.Fatalf("%q with %q gives %q, which has %q, %v", sql, value, expanded, after, err)
		}
	})
}
