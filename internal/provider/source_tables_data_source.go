package provider

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

type sourceTablesDataSource struct{ provider *Provider }

type sourceTablesModel struct {
	Source  types.String                `tfsdk:"source"`
	Schema  types.String                `tfsdk:"schema"`
	Include types.List                  `tfsdk:"include"`
	Exclude types.List                  `tfsdk:"exclude"`
	Tables  map[string]sourceTableModel `tfsdk:"tables"`
}

type sourceTableModel struct {
	Schema       string   `tfsdk:"schema"`
	Name         string   `tfsdk:"name"`
	KeyColumns   []string `tfsdk:"key_columns"`
	Rows         int64    `tfsdk:"estimated_rows"`
	Bytes        int64    `tfsdk:"size_bytes"`
	Method       string   `tfsdk:"method"`
	MethodReason string   `tfsdk:"method_reason"`
}

func (d *sourceTablesDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_source_tables"
}

func (d *sourceTablesDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "The tables of a database, for `for_each`. Partitions, views and extensions' tables are left out. " +
			"A database that cannot be reached is an error, since an empty result would destroy the resources made from it.",
		Attributes: map[string]schema.Attribute{
			"source":  schema.StringAttribute{Optional: true, Validators: databaseName.validators(), MarkdownDescription: "The database, by name. Defaults to `source`."},
			"schema":  schema.StringAttribute{Optional: true, Validators: schemaName.validators(), MarkdownDescription: "Only this schema, in SQL spelling. Defaults to all."},
			"include": schema.ListAttribute{ElementType: types.StringType, Optional: true, Validators: pattern.listValidators(), MarkdownDescription: includeDescription},
			"exclude": schema.ListAttribute{ElementType: types.StringType, Optional: true, Validators: pattern.emptyListValidators(), MarkdownDescription: excludeDescription},
			"tables": schema.MapNestedAttribute{
				Computed: true, MarkdownDescription: "By a name that suits `source_table`, such as `public.orders`.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"schema":         text("Its schema, in SQL spelling."),
					"name":           text("Its own name, in SQL spelling."),
					"key_columns":    schema.ListAttribute{ElementType: types.StringType, Computed: true, MarkdownDescription: "Its key, in SQL spelling. Empty if it has none."},
					"estimated_rows": count("The planner's estimate. 0 until the table is analysed."),
					"size_bytes":     count("Its size without indexes."),
					"method":         text("What `auto` would choose for the connected role."),
					"method_reason":  text("Why."),
				}},
			},
		},
	}
}

func (d *sourceTablesDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var model sourceTablesModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	var candidates []install.Candidate
	err := errUnknownDatabases
	if d.provider.databases != nil {
		err = d.provider.databases.With(ctx, cmp.Or(databaseName.value(model.Source), spec.DefaultSource), func(conn *pg.Conn) (err error) {
			candidates, err = install.Survey(ctx, conn, schemaName.value(model.Schema), spec.Patterns{Include: pattern.values(model.Include), Exclude: pattern.values(model.Exclude)})
			return err
		})
	}
	if failed(&resp.Diagnostics, "Cannot list the tables", err) {
		return
	}
	model.Tables = map[string]sourceTableModel{}
	for _, c := range candidates {
		table := sourceTableModel{Schema: pg.Spell(c.Name.Schema), Name: pg.Spell(c.Name.Table), KeyColumns: []string{}, Rows: c.Rows, Bytes: c.Bytes, Method: string(c.Method), MethodReason: c.Reason}
		for _, column := range c.Key {
			table.KeyColumns = append(table.KeyColumns, pg.Spell(column.Name))
		}
		model.Tables[c.Name.String()] = table
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
}
