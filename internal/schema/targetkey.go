package schema

import (
	"fmt"
	"slices"

	"terraform-provider-replication/internal/spec"
)

// TargetKey is the target's columns of the key.
func (m *Mapping) TargetKey() (key Key) {
	for _, field := range m.KeyFields() {
		key = append(key, field.Target)
	}
	return key
}

// Identity is the columns of the unique index that the mode needs. In history it covers the open versions alone.
func (m *Mapping) Identity() Key { return append(m.TargetKey(), m.Order()...) }

// KeyIsPrimary reports whether that index can be a primary key. A change log's gaps have no key.
func (m *Mapping) KeyIsPrimary() bool { return m.Spec.Mode != spec.History && !m.Layout.Log }

// KeyIndex spells that index for CREATE UNIQUE INDEX ON.
func (m *Mapping) KeyIndex() string {
	index := fmt.Sprintf("%s %s", m.Target.Name, m.Identity())
	if m.Spec.Mode == spec.History {
		index += " WHERE " + ValidTo + " IS NULL"
	}
	return index
}

// HasKey reports whether the target has just the index that we would give it.
func (m *Mapping) HasKey() bool {
	identity := m.Identity()
	return len(m.Key) == 0 || slices.ContainsFunc(m.Target.Indexes, func(index Index) bool {
		same := len(index.Columns) == len(identity) &&
			identity.All(func(c Column) bool { return slices.Contains(index.Columns, m.Target.Column(c.Name).Number) })
		if m.Spec.Mode == spec.History {
			return same && index.WhereNull == m.Target.Column(ValidTo).Number
		}
		return same && index.Unique && index.Primary == m.KeyIsPrimary()
	})
}

// CheckKey fails if the target has no index by which to find a row, or one that the mode's rows would break.
func (m *Mapping) CheckKey() error {
	t, identity := m.Target, m.Identity()
	if m.Spec.Mode == spec.History {
		identity = append(identity, TimeColumn(ValidFrom))
	}
	switch {
	case len(m.Key) == 0:
		return nil
	case m.Spec.Mode.Versions() && t.UniqueOn(m.TargetKey()):
		return fmt.Errorf("%s on database %q is unique on the key %s, which mode %q repeats. Drop that constraint, and run there: CREATE UNIQUE INDEX ON %s",
			t.Name, t.Database, m.TargetKey(), m.Spec.Mode, m.KeyIndex())
	case t.UniqueOn(identity) || m.HasKey():
		return nil
	}
	return fmt.Errorf("%s on database %q has no unique index on the key %s. Run there: CREATE UNIQUE INDEX ON %s", t.Name, t.Database, m.TargetKey(), m.KeyIndex())
}
