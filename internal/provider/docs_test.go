package provider_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"terraform-provider-replication/internal/pgtest"
)

func TestLinksInTheDocsLeadToPages(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*/*.md")
	link := regexp.MustCompile(`\]\(([^:)#]+)[)#]`)
	for _, page := range append(pages, "../../docs/index.md", "../../README.md") {
		text, err := os.ReadFile(page)
		pgtest.Must(t, err)
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
