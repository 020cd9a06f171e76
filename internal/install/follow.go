package install

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/schema"
	"terraform-provider-replication/internal/spec"
)

// The policy's other tables wait meanwhile.
const followPatience = 5 * time.Second

// Follow alters the target of a table whose source's columns have changed, and binds it again.
// With applying set, on_schema_change does not hold it back. A failure is left in b.Err.
func (e *Ends) Follow(ctx context.Context, b *Bound, applying bool) {
	if !errors.Is(b.Err, errMoved) {
		return
	}
	changes := strings.Join(b.Shape.Changes(), ", ")
	if b.Stopped() && !applying {
		b.Err = fmt.Errorf("%s on the source, and on_schema_change is %q. Run terraform apply to accept that", changes, spec.Stop)
		return
	}
	var target *schema.Relation
	b.Err = e.Target.OwnDDLWithin(ctx, followPatience, func() (err error) {
		if e.bundles() {
			target, err = e.shapeShadow(ctx, b.Shape, b.Target)
		} else {
			target, err = e.reshape(ctx, b.Shape, b.Target, authority(b.Claim))
		}
		if err != nil {
			return err
		}
		return e.Catalog.SaveLayout(ctx, b.Table, b.Shape.Layout)
	})
	if b.Err != nil {
		return
	}
	if changes != "" {
		slog.InfoContext(ctx, "following the source", "table", b.Spec.Target.String(), "because", changes)
	}
	b.Target, b.Layout, b.Moved = target, b.Shape.Layout, false
	if e.bundles() {
		b.Claim = &catalog.Claim{Relation: target.OID, Made: true}
	}
	b.Err = e.bindTarget(b)
}

// Stopped reports whether a change of the source's columns waits for an apply.
func (b *Bound) Stopped() bool {
	return b.Moved && b.Spec.OnSchemaChange == spec.Stop && len(b.Shape.Changes()) > 0
}
