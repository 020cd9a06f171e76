package install

import (
	"context"
	"fmt"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/schema"
)

// bundles reports whether the policy's target is a directory, for which each table has a shadow on the source.
func (e *Ends) bundles() bool { return e.Policy.Spec.Directory != "" }

// physical names the table that the policy writes for a target table.
func (e *Ends) physical(target pg.Name) pg.Name {
	if !e.bundles() {
		return target
	}
	return pg.Name{Schema: pg.OwnSchema, Table: "shadow_" + schema.Sign(e.Policy.UID, target.SQL())}
}

func (b *Bound) bindShadow() error {
	m := b.Shape.Shadow(b.Target)
	if b.Moved || b.Claim == nil || !m.ShadowFits() {
		return errMoved
	}
	// The site must hear of a change to how it is to write, even if no row changes.
	b.Mapping, b.Content = m, schema.Sign(m.Signature(), fmt.Sprint(b.Spec.Mode, b.Spec.Writing, b.Shape.Outline()))
	return nil
}

// shapeShadow makes a shadow anew if it does not fit. The next run then sends the whole table.
func (e *Ends) shapeShadow(ctx context.Context, s *schema.Shape, shadow *schema.Relation) (*schema.Relation, error) {
	if m, name := s.Shadow(shadow), e.physical(s.Spec.Target); !m.ShadowFits() {
		err := e.Target.Run(ctx, m.ShadowSQL(name))
		if err == nil {
			shadow, err = schema.InspectOne(ctx, e.Target, name)
		}
		if err != nil {
			return nil, err
		}
	}
	return shadow, e.Catalog.AddClaim(ctx, catalog.Claim{Relation: shadow.OID, Made: true})
}
