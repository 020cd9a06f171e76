package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/pg"
)

// syntax reads a string attribute that has many spellings of one value. State keeps the user's spelling.
type syntax[T comparable] func(string) (T, error)

func syntaxOf[T comparable](parse func(string) (T, error)) syntax[T] { return parse }

// value parses an attribute that validation has passed. Null gives the zero value.
func (parse syntax[T]) value(attribute types.String) (value T) {
	if !attribute.IsNull() {
		value, _ = parse(attribute.ValueString())
	}
	return value
}

// values is value for each element of a list.
func (parse syntax[T]) values(list types.List) (values []T) {
	for _, element := range list.Elements() {
		text, _ := element.(types.String)
		values = append(values, parse.value(text))
	}
	return values
}

// keepAll is keep for a list.
func (parse syntax[T]) keepAll(list types.List, stored []T, spell func(T) string) types.List {
	switch {
	case slices.Equal(parse.values(list), stored):
		return list
	case len(stored) == 0:
		return types.ListNull(types.StringType)
	}
	return stringList(stored, spell)
}

func stringList[T comparable](values []T, spell func(T) string) types.List {
	elements := make([]attr.Value, len(values))
	for i, value := range values {
		elements[i] = types.StringValue(spell(value))
	}
	return types.ListValueMust(types.StringType, elements)
}

// keep returns the attribute if it spells stored, and otherwise spelling, or null for the zero value.
func (parse syntax[T]) keep(attribute types.String, stored T, spelling string) types.String {
	var zero T
	switch {
	case !attribute.IsUnknown() && parse.value(attribute) == stored:
		return attribute
	case stored == zero:
		return types.StringNull()
	}
	return optional(spelling)
}

func optional(text string) types.String {
	if text == "" {
		return types.StringNull()
	}
	return types.StringValue(text)
}

// known reports whether the attribute is null or holds a well-formed value.
func (parse syntax[T]) known(attribute types.String) bool {
	_, err := parse(attribute.ValueString())
	return attribute.IsNull() || !attribute.IsUnknown() && err == nil
}

func (parse syntax[T]) differs(a, b types.String) bool {
	return a.IsUnknown() || b.IsUnknown() || parse.value(a) != parse.value(b)
}

// settle plans no change for another spelling. An import cannot know the user's, and would otherwise update every resource.
func (parse syntax[T]) settle(planned, state types.String) types.String {
	if planned.IsNull() || state.IsNull() || parse.differs(planned, state) {
		return planned
	}
	return state
}

// replaces asks for a new resource when the value changes, and not when only its spelling does.
func (parse syntax[T]) replaces() []planmodifier.String {
	const description = "Another value replaces the resource."
	return []planmodifier.String{stringplanmodifier.RequiresReplaceIf(
		func(_ context.Context, req planmodifier.StringRequest, resp *stringplanmodifier.RequiresReplaceIfFuncResponse) {
			resp.RequiresReplace = parse.differs(req.PlanValue, req.StateValue)
		}, description, description)}
}

func (parse syntax[T]) validators() []validator.String { return []validator.String{parse} }

func (parse syntax[T]) listValidators() []validator.List {
	return append(slices.Clone(someValues), listvalidator.ValueStringsAre(parse))
}

// emptyListValidators is listValidators where an empty list means the same as none, as a module's default often does.
func (parse syntax[T]) emptyListValidators() []validator.List {
	return []validator.List{listvalidator.NoNullValues(), listvalidator.ValueStringsAre(parse)}
}

func (parse syntax[T]) Description(context.Context) string { return "must be well-formed" }

func (parse syntax[T]) MarkdownDescription(ctx context.Context) string { return parse.Description(ctx) }

func (parse syntax[T]) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if req.ConfigValue.IsNull() || req.ConfigValue.IsUnknown() {
		return
	}
	if _, err := parse(req.ConfigValue.ValueString()); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid "+req.Path.String(), pg.Lines(err))
	}
}

// choices lists allowed values for a description.
func choices[T ~string](values []T) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = fmt.Sprintf("`%s`", value)
	}
	return strings.Join(quoted, ", ")
}

// known reports whether values hold nothing that is unknown.
func known(ctx context.Context, values ...attr.Value) bool {
	return !slices.ContainsFunc(values, func(value attr.Value) bool {
		raw, err := value.ToTerraformValue(ctx)
		return err != nil || !raw.IsFullyKnown()
	})
}
