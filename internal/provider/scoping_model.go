package provider

import (
	"reflect"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

var (
	onLeave    = syntaxOf(spec.ParseOnLeave)
	foreignKey = syntaxOf(spec.ParseForeignKey)
	parameters = mapSyntax{syntaxOf(spec.ParseParameterName), verbatim, asIs, asIs}
)

// scopingModel is the attributes of a policy that choose rows.
type scopingModel struct {
	Parameters        types.Map  `tfsdk:"parameters"`
	Restrictions      types.Map  `tfsdk:"restrictions"`
	IgnoreForeignKeys types.List `tfsdk:"ignore_foreign_keys"`
	References        types.List `tfsdk:"references"`
}

var restrictionObject = schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
	"where": schema.StringAttribute{
		Optional: true, Validators: condition.validators(),
		MarkdownDescription: "A **SQL** condition on the table's rows. It may read other tables and the clock.",
	},
	"keys_query": schema.StringAttribute{
		Optional: true, Validators: expression.validators(),
		MarkdownDescription: "In place of `where`: a **SQL** query that returns exactly the table's key, in its order.",
	},
	"on_leave": schema.StringAttribute{
		Optional: true, Validators: onLeave.validators(),
		MarkdownDescription: "`delete`, the default, removes a row that stops passing, with its dependants. `send_last` sends their final state once and keeps them.",
	},
}}

var referenceObject = schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
	"table":   schema.StringAttribute{Required: true, Validators: tableName.validators(), MarkdownDescription: "The table or view that refers."},
	"columns": schema.ListAttribute{ElementType: types.StringType, Required: true, Validators: columnName.listValidators(), MarkdownDescription: "Its columns."},
	"parent":  schema.StringAttribute{Required: true, Validators: tableName.validators(), MarkdownDescription: "The table that it refers to."},
	"parent_columns": schema.ListAttribute{
		ElementType: types.StringType, Optional: true, Validators: columnName.listValidators(), MarkdownDescription: "That table's columns. Defaults to its key.",
	},
}}

func scopingAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"parameters": schema.MapAttribute{
			ElementType: types.StringType, Optional: true, Validators: parameters.validators(),
			MarkdownDescription: "Values for `@name` in any SQL of the policy or its tables. Each is always a quoted value. They are stored, so they must not be secret.",
		},
		"restrictions": schema.MapNestedAttribute{
			Optional: true, NestedObject: restrictionObject,
			Validators:          []validator.Map{mapvalidator.NoNullValues(), mapvalidator.KeysAre(tableName), distinctKeys[pg.Name]{tableName}},
			MarkdownDescription: "By source table: which of its rows to replicate, and with them those of every table that depends on it. See [Partial replication](../guides/restrictions.md).",
		},
		"ignore_foreign_keys": schema.ListAttribute{
			ElementType: types.StringType, Optional: true, Validators: foreignKey.emptyListValidators(),
			MarkdownDescription: "Foreign keys that restrictions must not follow, as `table(column, ...)` or by the constraint's name.",
		},
		"references": schema.ListNestedAttribute{
			Optional: true, NestedObject: referenceObject, MarkdownDescription: "Foreign keys that the schema lacks and that restrictions must follow.",
		},
	}
}

// fields reads the attributes of a nested object.
type fields map[string]attr.Value

func fieldsOf(element attr.Value) fields {
	object, _ := element.(types.Object)
	return object.Attributes()
}

func (f fields) text(name string) types.String {
	text, _ := f[name].(types.String)
	return text
}

func (f fields) list(name string) types.List {
	list, _ := f[name].(types.List)
	return list
}

func (m *scopingModel) scoping() spec.Scoping {
	s := spec.Scoping{Parameters: parameters.value(m.Parameters), IgnoreForeignKeys: foreignKey.values(m.IgnoreForeignKeys)}
	for table, element := range m.Restrictions.Elements() {
		f := fieldsOf(element)
		s.Restrictions = append(s.Restrictions, spec.Restriction{
			Table: tableName.value(types.StringValue(table)), Where: condition.value(f.text("where")),
			KeysQuery: expression.value(f.text("keys_query")), OnLeave: onLeave.value(f.text("on_leave")),
		})
	}
	spec.SortRestrictions(s.Restrictions)
	for _, element := range m.References.Elements() {
		f := fieldsOf(element)
		s.References = append(s.References, spec.Reference{
			Table: tableName.value(f.text("table")), Columns: columnName.values(f.list("columns")),
			Parent: tableName.value(f.text("parent")), ParentColumns: columnName.values(f.list("parent_columns")),
		})
	}
	return s
}

func (m *scopingModel) setScoping(s spec.Scoping) {
	old := m.scoping()
	m.Parameters = parameters.keep(m.Parameters, s.Parameters)
	m.IgnoreForeignKeys = foreignKey.keepAll(m.IgnoreForeignKeys, s.IgnoreForeignKeys, spec.ForeignKey.String)
	if !reflect.DeepEqual(old.Restrictions, s.Restrictions) {
		kind, elements := restrictionObject.Type(), map[string]attr.Value{}
		for _, r := range s.Restrictions {
			// OpenTofu generates configuration with such keys unquoted, where a dot would make a reference.
			elements[strings.TrimPrefix(r.Table.String(), "public.")] = object(kind, fields{"where": optional(r.Where), "keys_query": optional(r.KeysQuery), "on_leave": optional(string(r.OnLeave))})
		}
		if m.Restrictions = types.MapNull(kind); len(elements) > 0 {
			m.Restrictions = types.MapValueMust(kind, elements)
		}
	}
	if !reflect.DeepEqual(old.References, s.References) {
		kind, none := referenceObject.Type(), types.ListNull(types.StringType)
		var elements []attr.Value
		for _, r := range s.References {
			elements = append(elements, object(kind, fields{
				"table": optional(r.Table.String()), "columns": stringList(r.Columns, pg.Spell),
				"parent": optional(r.Parent.String()), "parent_columns": columnName.keepAll(none, r.ParentColumns, pg.Spell),
			}))
		}
		if m.References = types.ListNull(kind); len(elements) > 0 {
			m.References = types.ListValueMust(kind, elements)
		}
	}
}

func object(kind attr.Type, values fields) attr.Value {
	objectType, _ := kind.(types.ObjectType)
	return types.ObjectValueMust(objectType.AttrTypes, values)
}
