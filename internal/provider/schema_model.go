package provider

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

var (
	schemaID   = syntaxOf(spec.ParseSchemaID)
	schemaName = syntaxOf(spec.ParseSchemaName)
	pattern    = syntaxOf(spec.ParsePattern)
)

const (
	includeDescription = "Only the tables whose names match one of these. `*` is any text and `?` any character, and case makes no difference outside double quotes. Defaults to all."
	excludeDescription = "Not the tables whose names match one of these."
)

type schemaModel struct {
	ID           types.String   `tfsdk:"id"`
	Policy       types.String   `tfsdk:"policy"`
	SourceSchema types.String   `tfsdk:"source_schema"`
	TargetSchema types.String   `tfsdk:"target_schema"`
	Include      types.List     `tfsdk:"include"`
	Exclude      types.List     `tfsdk:"exclude"`
	Method       types.String   `tfsdk:"method"`
	Mode         types.String   `tfsdk:"mode"`
	Timeouts     *timeoutsModel `tfsdk:"timeouts"`
	Tables       types.List     `tfsdk:"tables"`
	Scope        types.List     `tfsdk:"scope"`
	Drift        types.List     `tfsdk:"drift"`
}

func (r *schemaResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Every matching table of a source schema, found at apply. A table that appears later shows in the plan. Partitions, views and extensions' tables are left out. " +
			"A `replication_table` of the same policy overrides it for one table. **If that one hides rows or columns and waits for other resources, name it in `depends_on` or `exclude`**, " +
			"so that the schema cannot get there first. Target tables stay when it is destroyed.",
		Blocks: timeoutsBlock(),
		Attributes: map[string]schema.Attribute{
			"id":     schema.StringAttribute{Computed: true, MarkdownDescription: "`<policy id>/<target schema>`."},
			"policy": schema.StringAttribute{Required: true, Validators: policyID.validators(), PlanModifiers: policyID.replaces(), MarkdownDescription: policyDescription},
			"source_schema": schema.StringAttribute{
				Required: true, Validators: schemaName.validators(), PlanModifiers: schemaName.replaces(), MarkdownDescription: "The schema to read, in SQL spelling.",
			},
			"target_schema": schema.StringAttribute{
				Optional: true, Computed: true, Validators: schemaName.validators(), MarkdownDescription: "The schema to write. Defaults to the source's name.",
			},
			"include": schema.ListAttribute{ElementType: types.StringType, Optional: true, Validators: pattern.listValidators(), MarkdownDescription: includeDescription},
			"exclude": schema.ListAttribute{ElementType: types.StringType, Optional: true, Validators: pattern.emptyListValidators(), MarkdownDescription: excludeDescription},
			"method": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(string(spec.Auto)), Validators: method.validators(),
				MarkdownDescription: "As for `replication_table`, except for those that need a cursor. Defaults to `auto`.",
			},
			"mode": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(string(spec.Mirror)), Validators: mode.validators(),
				MarkdownDescription: "As for `replication_table`. Defaults to `mirror`.",
			},
			"tables": schema.ListAttribute{ElementType: types.StringType, Computed: true, MarkdownDescription: "The target tables that it stands for."},
			"scope":  scopeAttribute,
			"drift":  driftAttribute,
		},
	}
}

func (m *schemaModel) spec() spec.Schema {
	return spec.Schema{
		Source:   schemaName.value(m.SourceSchema),
		Target:   cmp.Or(schemaName.value(m.TargetSchema), schemaName.value(m.SourceSchema)),
		Method:   cmp.Or(method.value(m.Method), spec.Auto),
		Mode:     cmp.Or(mode.value(m.Mode), spec.Mirror),
		Patterns: spec.Patterns{Include: pattern.values(m.Include), Exclude: pattern.values(m.Exclude)},
	}
}

func (m *schemaModel) set(policy spec.PolicyID, s spec.Schema) {
	spell := func(p spec.Pattern) string { return string(p) }
	m.ID = types.StringValue(spec.SchemaID{Policy: policy, Target: s.Target}.String())
	m.Policy = policyID.keep(m.Policy, policy, policy.String())
	m.SourceSchema = schemaName.keep(m.SourceSchema, s.Source, pg.Spell(s.Source))
	m.TargetSchema = schemaName.keep(m.TargetSchema, s.Target, pg.Spell(s.Target))
	m.Include = pattern.keepAll(m.Include, s.Include, spell)
	m.Exclude = pattern.keepAll(m.Exclude, s.Exclude, spell)
	m.Method = method.keep(m.Method, s.Method, string(s.Method))
	m.Mode = mode.keep(m.Mode, s.Mode, string(s.Mode))
}

func targetsOf(tables []catalog.Table) []pg.Name {
	names := make([]pg.Name, len(tables))
	for i, t := range tables {
		names[i] = t.Spec.Target
	}
	return names
}
