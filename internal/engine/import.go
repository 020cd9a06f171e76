package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"terraform-provider-replication/internal/bundle"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/read"
	"terraform-provider-replication/internal/twoway"
)

// Import is the outcome of importing bundles.
type Import struct {
	Applied    []ImportedFile `json:"applied"`
	Duplicates int            `json:"duplicates"`
	// Missing names the files that others wait for.
	Missing []string `json:"missing"`
}

// ImportedFile is what one bundle wrote.
type ImportedFile struct {
	File string `json:"file"`
	catalog.Counts
	twoway.Outcome
}

// importer applies the bundles of one chain.
type importer struct {
	Engine
	database string
	// policy is set where the database is the stream's source.
	policy    *catalog.Policy
	newStream bool
	// lone has a duplicate checked in full, since someone has named it.
	lone   bool
	result *Import
}

// Import applies a bundle, or a folder's, to a site or to the source that their edits return to.
// newStream lets a stream take over the tables of another.
func (e Engine) Import(ctx context.Context, path, database string, newStream bool) (Import, error) {
	result := Import{Applied: []ImportedFile{}, Missing: []string{}}
	chains, errs, err := bundle.Find(path)
	if err != nil {
		return result, err
	}
	var policies []catalog.Policy
	var streams []catalog.Stream
	err = e.Databases.With(ctx, database, func(conn *pg.Conn) (err error) {
		if policies, err = (catalog.Catalog{Conn: conn}).AllPolicies(ctx); err == nil {
			streams, err = catalog.Catalog{Conn: conn}.Streams(ctx)
		}
		return err
	})
	if err != nil {
		return result, err
	}
	var importers []importer
	chains = slices.DeleteFunc(chains, func(chain []bundle.File) bool {
		first := chain[0]
		in := importer{Engine: e, database: database, newStream: newStream, lone: first.Path == path, result: &result}
		if i := slices.IndexFunc(policies, func(p catalog.Policy) bool { return p.UID == first.Stream }); i >= 0 {
			in.policy = &policies[i]
		}
		// One folder may carry both directions.
		own := first.Return != (in.policy != nil)
		if own && (in.lone || first.Return && !knows(streams, first.Stream)) {
			errs = append(errs, fmt.Errorf("%s: it goes %s, and database %q is not that. Check the file and --database", filepath.Base(first.Path),
				map[bool]string{false: "to a site", true: "back to the source of policy " + first.Name}[first.Return], database))
		} else if !own {
			importers = append(importers, in)
		}
		return own
	})
	if len(streams) == 0 && len(chains) > 1 && !chains[0][0].Return {
		return result, fmt.Errorf("the folder has bundles of %s and %s, and database %q has had neither. Import this site's first file by name", chains[0][0].Chain()+"*", chains[1][0].Chain()+"*", database)
	}
	for i, chain := range chains {
		errs = append(errs, importers[i].chain(ctx, chain))
	}
	return result, errors.Join(errs...)
}

func knows(streams []catalog.Stream, id string) bool {
	return slices.ContainsFunc(streams, func(s catalog.Stream) bool { return s.ID == id })
}

// chain goes on past a file that is damaged or early, since a later baseline mends that.
func (in importer) chain(ctx context.Context, files []bundle.File) error {
	var damage error
	var missing string
	for _, f := range files {
		var standing bundle.Standing
		var last catalog.Link
		err := read.Retry(ctx, read.Patience, func() error {
			return f.With(func(r *bundle.Reader) (err error) {
				standing, last, err = in.file(ctx, r, filepath.Base(f.Path))
				return err
			})
		})
		switch _, damaged := errors.AsType[*bundle.DamagedError](err); {
		case damaged:
			damage = errors.Join(damage, err)
		case err != nil:
			return err
		case standing == bundle.Duplicate:
			in.result.Duplicates++
		case standing == bundle.Early:
			missing = f.File(last.Sequence + 1)
		default:
			damage, missing = nil, ""
		}
	}
	if missing != "" {
		in.result.Missing = append(in.result.Missing, missing)
	}
	return damage
}

// place says how a bundle stands to a stream, and checks one that is to be applied.
func (in importer) place(r *bundle.Reader, stream *catalog.Stream) (standing bundle.Standing, tables []bundle.Table, err error) {
	last := stream.Received
	if standing = r.Standing(last); standing != bundle.Next && !in.lone && r.Sequence != last.Sequence {
		return standing, nil, nil
	}
	link, tables, err := r.Verify()
	if err != nil || standing == bundle.Early {
		return standing, tables, err
	}
	stream.Received = link
	return standing, tables, r.Follows(last, link)
}

func (in importer) file(ctx context.Context, r *bundle.Reader, name string) (standing bundle.Standing, last catalog.Link, err error) {
	done := ImportedFile{File: name}
	run := func(conn *pg.Conn, apply func(catalog.Stream, []bundle.Table) error) error {
		stream, err := catalog.Catalog{Conn: conn}.Stream(ctx, r.Stream, r.Name)
		if err != nil {
			return err
		}
		var tables []bundle.Table
		last = stream.Received
		if standing, tables, err = in.place(r, &stream); err != nil {
			return err
		}
		if standing != bundle.Next {
			return in.checkStranger(ctx, conn, r, last)
		}
		if err := apply(stream, tables); err != nil {
			return err
		}
		in.result.Applied = append(in.result.Applied, done)
		return nil
	}
	if in.policy != nil {
		err = install.With(ctx, in.Databases, *in.policy, func(ends *install.Ends) error {
			if err := ends.LockPolicy(ctx); err != nil {
				return err
			}
			return run(ends.Target, func(stream catalog.Stream, tables []bundle.Table) (err error) {
				done.Outcome, err = in.receiveEdits(ctx, ends, r, stream, last, tables)
				return err
			})
		})
		return standing, last, err
	}
	err = in.Databases.With(ctx, in.database, func(conn *pg.Conn) error {
		if err := conn.Queue(ctx, catalog.Stream{ID: r.Stream}.Lock()); err != nil {
			return err
		}
		return run(conn, func(stream catalog.Stream, tables []bundle.Table) (err error) {
			done.Counts, err = in.receiveRows(ctx, conn, r, stream, tables)
			return err
		})
	})
	return standing, last, err
}

// checkStranger refuses another site's file even if it is not that stream's first, which would otherwise pass for a gap.
func (in importer) checkStranger(ctx context.Context, conn *pg.Conn, r *bundle.Reader, last catalog.Link) error {
	exists, err := catalog.Catalog{Conn: conn}.Exists(ctx)
	if err != nil || !exists || last.Sequence > 0 || in.policy != nil {
		return err
	}
	_, tables, err := r.Verify()
	if err == nil {
		_, err = in.openSite(ctx, conn, catalog.Stream{ID: r.Stream, Name: r.Name}, tables)
	}
	return err
}
