package provider

import (
	"context"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/pg"
)

// mapSyntax is syntax for a map of strings.
type mapSyntax struct {
	keys, values         syntax[string]
	spellKey, spellValue func(string) string
}

func asIs(text string) string { return text }

func (s mapSyntax) value(attribute types.Map) (values map[string]string) {
	for key, element := range attribute.Elements() {
		if values == nil {
			values = map[string]string{}
		}
		text, _ := element.(types.String)
		values[s.keys.value(types.StringValue(key))] = s.values.value(text)
	}
	return values
}

func (s mapSyntax) keep(attribute types.Map, stored map[string]string) types.Map {
	switch {
	case maps.Equal(s.value(attribute), stored):
		return attribute
	case len(stored) == 0:
		return types.MapNull(types.StringType)
	}
	elements := map[string]attr.Value{}
	for key, value := range stored {
		elements[s.spellKey(key)] = types.StringValue(s.spellValue(value))
	}
	return types.MapValueMust(types.StringType, elements)
}

func (s mapSyntax) validators() []validator.Map {
	return []validator.Map{mapvalidator.NoNullValues(), mapvalidator.KeysAre(s.keys), mapvalidator.ValueStringsAre(s.values), distinctKeys[string]{s.keys}}
}

// distinctKeys refuses a map with two spellings of one key.
type distinctKeys[T comparable] struct{ syntax[T] }

func (d distinctKeys[T]) ValidateMap(_ context.Context, req validator.MapRequest, resp *validator.MapResponse) {
	seen := map[T]string{}
	for text := range req.ConfigValue.Elements() {
		key, err := d.syntax(text)
		if other, taken := seen[key]; taken && err == nil {
			resp.Diagnostics.AddAttributeError(req.Path, "Invalid "+req.Path.String(), pg.Printable(fmt.Sprintf("%q and %q mean the same. Remove one", min(text, other), max(text, other))))
		}
		seen[key] = text
	}
}
