package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-replication/internal/bundle"
	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/twoway"
)

// Export is the outcome of ExportEdits.
type Export struct {
	Bundles []string `json:"bundles"`
	Edits   int      `json:"edits"`
}

// ExportEdits writes a site's edits of a stream's tables into return bundles.
// With full set the first has every edit that the source has yet to acknowledge, and so mends a gap.
func (e Engine) ExportEdits(ctx context.Context, name, directory string, full bool) (Export, error) {
	result := Export{Bundles: []string{}}
	database, stream, err := e.findStream(ctx, name)
	if err == nil {
		err = bundle.Prepare(directory)
	}
	for more := true; more && err == nil; full = false {
		err = read.Retry(ctx, read.Patience, func() error {
			return e.Databases.With(ctx, database, func(conn *pg.Conn) (err error) {
				more, err = exportEdits(ctx, conn, stream, directory, full, &result)
				return err
			})
		})
	}
	return result, err
}

// findStream finds the stream that a site imports under a policy's name, or <database>/<name>.
func (e Engine) findStream(ctx context.Context, text string) (database string, found catalog.Stream, err error) {
	databases := e.Databases.Names()
	if only, name, ok := strings.Cut(text, "/"); ok {
		databases, text = []string{pg.FoldDatabase(only)}, name
	}
	for _, name := range databases {
		err := e.Databases.With(ctx, name, func(conn *pg.Conn) error {
			c := catalog.Catalog{Conn: conn}
			if exists, err := c.Exists(ctx); err != nil || !exists {
				return err
			}
			tables, err := c.Imported(ctx)
			for _, t := range tables {
				if !strings.EqualFold(t.StreamName, strings.TrimSpace(text)) || found.ID == t.StreamID {
					continue
				}
				if found.ID != "" {
					return fmt.Errorf("databases %q and %q both import a policy %q. Name one, as in %[2]s/%[3]s", database, name, text)
				}
				database, found = name, catalog.Stream{ID: t.StreamID, Name: t.StreamName}
			}
			return err
		})
		if err != nil {
			return "", found, err
		}
	}
	if found.ID == "" {
		err = fmt.Errorf("none of the databases %q has imported bundles of a policy %q. --directory is for a site's edits; a policy's own bundles go to its directory", databases, text)
	}
	return database, found, err
}

func exportEdits(ctx context.Context, conn *pg.Conn, stream catalog.Stream, directory string, full bool, result *Export) (more bool, err error) {
	c := catalog.Catalog{Conn: conn}
	if err := conn.Queue(ctx, stream.Lock()); err != nil {
		return false, err
	}
	now, err := c.Now(ctx)
	if err != nil {
		return false, err
	}
	out, err := openOutbox(ctx, c, directory, bundle.Header{Stream: stream.ID, Name: stream.Name, Return: true, At: now.UTC(), Baseline: full})
	if err != nil {
		return false, err
	}
	out.header.Baseline = full || out.overtaken
	site, err := install.OpenSite(ctx, conn, stream)
	if err != nil {
		return false, err
	}
	count := 0
	path, err := out.around(func() error {
		return conn.SteadyTx(ctx, func() error {
			tables, mappings, err := site.TwoWay(ctx)
			if err != nil || len(tables) == 0 {
				return cmp.Or(err, fmt.Errorf("no table of policy %q has edits that go back. Set two_way = true on the source, and import the bundle that follows", stream.Name))
			}
			var edits []twoway.Edits
			if edits, more, err = twoway.Collect(ctx, conn, mappings, out.header.Sequence, out.header.Baseline); err != nil {
				return err
			}
			for i, t := range tables {
				if count += edits[i].Rows.Len(); edits[i].Rows.Len() == 0 {
					continue
				}
				t.Outline = mappings[i].Returning()
				if err := out.table(t); err != nil {
					return err
				}
				if err := errors.Join(out.file.Rows(bundle.KindEdits, edits[i].Rows), twoway.Settle(ctx, conn, edits[i], true)); err != nil {
					return err
				}
			}
			return out.seal(ctx, c)
		})
	})
	if path != "" {
		result.Bundles, result.Edits = append(result.Bundles, path), result.Edits+count
	}
	return more, err
}

// receiveEdits applies a return bundle to the source, with the stream's position, in one transaction.
func (in importer) receiveEdits(ctx context.Context, ends *install.Ends, r *bundle.Reader, stream catalog.Stream, last catalog.Link, described []bundle.Table) (outcome twoway.Outcome, err error) {
	all, err := ends.Catalog.Tables(ctx, ends.Policy)
	if err != nil {
		return outcome, err
	}
	var tables []catalog.Table
	for _, t := range described {
		i := slices.IndexFunc(all, func(stored catalog.Table) bool {
			return stored.Spec.Target == t.Name && stored.Spec.TwoWay && stored.Ready
		})
		if i < 0 {
			return outcome, fmt.Errorf("%s: the bundle has edits of it, and it is not a two-way table of policy %q. Set two_way = true until they are in", t.Name, r.Name)
		}
		if all[i].Spec.Paused || ends.Policy.Spec.Paused {
			return outcome, fmt.Errorf("%s: it is paused. Set paused = false", t.Name)
		}
		tables = append(tables, all[i])
	}
	p, err := in.begin(ctx, ends, tables, all, capture.Loading)
	if err != nil {
		return outcome, err
	}
	p.tx.Rollback(ctx)
	// A baseline from a site that was restored numbers its edits anew.
	received := last.Sequence
	if r.Sequence <= received {
		received = 0
	}
	var returns []*twoway.Return
	size := 0
	err = r.Each(func(kind bundle.Kind, t *bundle.Table, rows *pg.Arrays) error {
		if kind == bundle.KindEdits {
			if size += rows.Bytes(); size > 8*twoway.MaxEditBytes {
				return errors.New("it has more edits than a site puts in one bundle. Export it again")
			}
			return named(t.Name, returns[len(returns)-1].Add(rows, received))
		}
		b := p.bound[len(returns)]
		if b.Err != nil {
			return named(t.Name, b.Err)
		}
		next, err := twoway.NewReturn(b.Table, b.Shape, t.Outline)
		returns = append(returns, next)
		return named(t.Name, err)
	})
	if err != nil {
		return outcome, err
	}
	return take(ctx, ends, ends.Target, returns, func() error {
		for i, edits := range returns {
			if err := edits.Shadow(ctx, ends.Target, p.bound[i].Mapping); err != nil {
				return err
			}
		}
		return errors.Join(unsettle(ctx, ends.Catalog, returns), ends.Catalog.SaveStream(ctx, stream))
	})
}
