// Package spec holds policies and tables as plain values, and their validation.
// It imports only pg, for names.
package spec

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"terraform-provider-replication/internal/pg"
)

// Defaults of a policy's attributes.
const (
	DefaultSource     = "source"
	DefaultTarget     = "target"
	DefaultMaxBacklog = "1GB"
)

const minBacklog = 1_000_000

// Policy is a channel from one database to another.
type Policy struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Target string `json:"target"`
	// Directory is where bundles are written. With one, Target is Source, which then holds the catalog.
	Directory string   `json:"directory,omitempty"`
	Schedule  Schedule `json:"schedule"`
	TimeZone  string   `json:"time_zone"`
	// Priority orders work when workers are busy, highest first.
	Priority int64 `json:"priority"`
	// MaxBacklog caps the trigger queue, in bytes.
	MaxBacklog int64 `json:"max_backlog"`
	// SourceGeneration is raised to accept a different or rewound source.
	SourceGeneration int64 `json:"source_generation"`
	Paused           bool  `json:"paused"`
	// MaxLag is 0 for no limit.
	MaxLag       time.Duration `json:"max_lag,omitempty"`
	ReaderRoles  []string      `json:"reader_roles,omitempty"`
	ForceDestroy bool          `json:"force_destroy,omitempty"`
	Scoping
}

// Validate checks what can be checked without a database.
func (p Policy) Validate() error {
	if p.TimeZone != DefaultTimeZone && !p.Schedule.IsCron() {
		return fmt.Errorf("time_zone is for cron, and schedule is %q. Remove time_zone, or use a schedule like \"30 2 * * *\"", p.Schedule)
	}
	if every, err := ParseDuration(string(p.Schedule)); err == nil && p.MaxLag != 0 && p.MaxLag <= every {
		return fmt.Errorf("max_lag is %s, and lag grows to more than %s between runs. Raise max_lag, or shorten schedule", FormatDuration(p.MaxLag), p.Schedule)
	}
	return p.validateScoping()
}

// Lags reports whether a table that was last synced at a time is past max_lag.
func (p Policy) Lags(syncedAt, now time.Time) bool {
	return p.MaxLag != 0 && now.Sub(syncedAt) > p.MaxLag
}

// ParseDirectory returns a directory's absolute path, since a worker starts somewhere else.
func ParseDirectory(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" || strings.HasPrefix(text, "~") || strings.Contains(text, "://") {
		return "", fmt.Errorf("%q is not a local path. Write one like /var/spool/bundles, and use pathexpand() for ~", text)
	}
	return filepath.Abs(text)
}

// ParseRole reads a role's name. Unlike a table's it is taken as written, as in a URL, unless it is in double quotes.
func ParseRole(text string) (string, error) {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, `"`) {
		return pg.ParseIdent(text)
	}
	if text == "" || strings.EqualFold(text, "public") {
		return "", fmt.Errorf("%q is not a role. Name one role to a string", text)
	}
	return text, nil
}

// PolicyID finds a policy: the database that holds its catalog, and its name there.
type PolicyID struct {
	Database string
	Name     string
}

// ID returns the policy's id.
func (p Policy) ID() PolicyID { return PolicyID{Database: p.Target, Name: p.Name} }

func (id PolicyID) String() string { return id.Database + "/" + id.Name }

var simpleName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,62}$`)

// ParsePolicyName returns the one spelling of a policy's name.
func ParsePolicyName(text string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if !simpleName.MatchString(name) {
		return "", fmt.Errorf(`%q is not a policy name. Use up to 63 letters, digits, "_", "-" and ".", starting with a letter or digit`, text)
	}
	return name, nil
}

// ParseDatabaseName returns the one spelling of a key of the provider's databases.
func ParseDatabaseName(text string) (string, error) {
	name := pg.FoldDatabase(text)
	if !simpleName.MatchString(name) || strings.Contains(name, ".") {
		// Not quoted: the likeliest mistake is a URL, with its password.
		return "", fmt.Errorf(`a database name holds only letters, digits, "_" and "-". Use a key of the provider's databases, such as %q, not a URL`, DefaultSource)
	}
	return name, nil
}

// ParsePolicyID reads <database>/<name>.
func ParsePolicyID(text string) (PolicyID, error) {
	database, name, ok := strings.Cut(text, "/")
	if !ok {
		return PolicyID{}, fmt.Errorf("%q is not a policy id. Use replication_policy.<name>.id, which reads <database>/<name>", text)
	}
	database, err := ParseDatabaseName(database)
	if err != nil {
		return PolicyID{}, err
	}
	name, err = ParsePolicyName(name)
	return PolicyID{Database: database, Name: name}, err
}

// parseIn reads the id of a table or schema: its policy's, then its name on the target.
func parseIn[T pg.Name | string](text, what, example string, parse func(string) (T, error)) (policy PolicyID, target T, err error) {
	parts := strings.SplitN(text, "/", 3)
	if len(parts) < 3 {
		return policy, target, fmt.Errorf("%q is not a %s id. Write <database>/<policy>/<target %[2]s>, like target/shop/%s", text, what, example)
	}
	if policy, err = ParsePolicyID(parts[0] + "/" + parts[1]); err == nil {
		target, err = parse(parts[2])
	}
	return policy, target, err
}

// ParseBacklog reads a size such as 1GB or 512 MiB.
func ParseBacklog(text string) (int64, error) {
	// A comma would be dropped, reading 1,5GB as 15GB.
	size, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || strings.Contains(text, ",") || size < minBacklog || size > 1<<62 {
		return 0, fmt.Errorf(`%q is not a size of at least 1MB. Write it like "500MB", "1.5GB" or "2GiB"`, text)
	}
	return int64(size), nil
}

// FormatBacklog is the inverse of ParseBacklog.
func FormatBacklog(bytes int64) string {
	for _, short := range []string{humanize.Bytes(uint64(bytes)), humanize.IBytes(uint64(bytes))} {
		if parsed, _ := ParseBacklog(short); parsed == bytes {
			return strings.NewReplacer(".0 ", "", " ", "").Replace(short)
		}
	}
	return fmt.Sprint(bytes)
}
