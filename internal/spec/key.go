package spec

import (
	"encoding/csv"
	"fmt"
	"strings"
)

// ParseKey splits the text of a key into one value for each of its columns. Several values are
// written as verify prints them and as the server spells a row: (7,"a b"). The parentheses are optional.
func ParseKey(text string, columns int) ([]string, error) {
	if columns == 1 {
		return []string{text}, nil
	}
	inner := strings.TrimSpace(text)
	if strings.HasPrefix(inner, "(") && strings.HasSuffix(inner, ")") {
		inner = strings.ReplaceAll(inner[1:len(inner)-1], `\\`, `\`)
	}
	reader := csv.NewReader(strings.NewReader(inner))
	reader.FieldsPerRecord, reader.TrimLeadingSpace = columns, true
	records, err := reader.ReadAll()
	if err != nil || len(records) != 1 {
		return nil, fmt.Errorf(`%q is not %d values. Separate them by commas, and put one that holds a comma in double quotes: (7,"a, b")`, text, columns)
	}
	return records[0], nil
}
