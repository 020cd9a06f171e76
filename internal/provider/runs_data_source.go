package provider

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/catalog"
)

const defaultRuns = 20

type runsDataSource struct{ provider *Provider }

type runsModel struct {
	Policy types.String `tfsdk:"policy"`
	Limit  types.Int64  `tfsdk:"limit"`
	Runs   []runModel   `tfsdk:"runs"`
}

type runModel struct {
	ID           int64        `tfsdk:"id"`
	Cause        string       `tfsdk:"cause"`
	StartedAt    *string      `tfsdk:"started_at"`
	Seconds      float64      `tfsdk:"duration_seconds"`
	RowsInserted int64        `tfsdk:"rows_inserted"`
	RowsUpdated  int64        `tfsdk:"rows_updated"`
	RowsDeleted  int64        `tfsdk:"rows_deleted"`
	Error        types.String `tfsdk:"error"`
}

func (d *runsDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_runs"
}

func (d *runsDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: fmt.Sprintf("A policy's latest runs, of which %d are kept. A continuous policy has one for each minute in which it wrote. First loads are not runs.", catalog.KeptRuns),
		Attributes: map[string]schema.Attribute{
			"policy": schema.StringAttribute{Required: true, Validators: policyID.validators(), MarkdownDescription: policyDescription},
			"limit": schema.Int64Attribute{
				Optional: true, Validators: []validator.Int64{int64validator.Between(1, catalog.KeptRuns)},
				MarkdownDescription: fmt.Sprintf("The most runs to return. Defaults to `%d`.", defaultRuns),
			},
			"runs": schema.ListNestedAttribute{
				Computed: true, MarkdownDescription: "Newest first.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"id":               count("Grows from run to run."),
					"cause":            text("One of " + choices(catalog.Causes) + "."),
					"started_at":       text("In RFC 3339."),
					"duration_seconds": seconds("How long it took."),
					"rows_inserted":    count("Rows inserted, in all tables."),
					"rows_updated":     count("Rows updated."),
					"rows_deleted":     count("Rows deleted."),
					"error":            text("Why it failed, for some tables or for all. Null if it did not."),
				}},
			},
		},
	}
}

func (d *runsDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var model runsModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	var runs []catalog.Run
	policy, err := d.provider.policy(ctx, model.Policy)
	if err == nil {
		runs, err = d.provider.engine(ctx).Runs(ctx, policy, cmp.Or(model.Limit.ValueInt64(), defaultRuns))
	}
	if !unknowable(&resp.Diagnostics, err) && failed(&resp.Diagnostics, "Cannot read the runs", err) {
		return
	}
	model.Runs = make([]runModel, len(runs))
	for i, run := range runs {
		model.Runs[i] = runModel{
			ID: run.ID, Cause: string(run.Cause), StartedAt: timestamp(&run.StartedAt), Seconds: run.FinishedAt.Sub(run.StartedAt).Round(time.Millisecond).Seconds(),
			RowsInserted: run.Inserted, RowsUpdated: run.Updated, RowsDeleted: run.Deleted, Error: optional(run.Error),
		}
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
}
