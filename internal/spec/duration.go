package spec

import (
	"fmt"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// ParseDuration reads a positive duration such as 90s, 1h30m or 1d.
func ParseDuration(text string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(strings.ToLower(strings.Join(strings.Fields(text), "")))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf(`%q is not a duration. Write it like "30s", "5m", "1h30m" or "1d"`, text)
	}
	return d, nil
}

// FormatDuration is the inverse of ParseDuration.
func FormatDuration(d time.Duration) string { return str2duration.String(d) }
