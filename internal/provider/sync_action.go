package provider

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/engine"
)

type syncAction struct{ provider *Provider }

type syncModel struct {
	Policy types.String `tfsdk:"policy"`
	Tables types.List   `tfsdk:"tables"`
	Keys   types.List   `tfsdk:"keys"`
	Where  types.String `tfsdk:"where"`
	Full   types.Bool   `tfsdk:"full"`
}

func (m syncModel) request() engine.Request {
	request := engine.Request{Tables: tableName.values(m.Tables), Keys: verbatim.values(m.Keys), Full: m.Full.ValueBool()}
	if !m.Where.IsNull() {
		request.Where = []string{m.Where.ValueString()}
	}
	return request
}

func (a *syncAction) Metadata(_ context.Context, req action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_sync"
}

func (a *syncAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Brings a policy's tables up to date, as the `sync` command does. It needs Terraform 1.14, and no worker.",
		Attributes: map[string]schema.Attribute{
			"policy": actionPolicy,
			"tables": actionTables,
			"keys": schema.ListAttribute{
				ElementType: types.StringType, Optional: true, Validators: someValues,
				MarkdownDescription: "Only the one table's rows with these keys: `42`, or `7,abc` for several columns.",
			},
			"where": schema.StringAttribute{Optional: true, MarkdownDescription: "Only the one table's rows that meet this **SQL** condition, at either end."},
			"full":  schema.BoolAttribute{Optional: true, MarkdownDescription: "Compare all content and write the difference, whatever the method."},
		},
	}
}

func (a *syncAction) ValidateConfig(ctx context.Context, req action.ValidateConfigRequest, resp *action.ValidateConfigResponse) {
	var model syncModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &model)...); !resp.Diagnostics.HasError() && !model.Tables.IsUnknown() && !model.Where.IsUnknown() {
		failed(&resp.Diagnostics, "Invalid sync", model.request().Validate())
	}
}

func (a *syncAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	var model syncModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &model)...); !resp.Diagnostics.HasError() {
		failed(&resp.Diagnostics, "Cannot sync", a.sync(ctx, model, resp))
	}
}

func (a *syncAction) sync(ctx context.Context, model syncModel, resp *action.InvokeResponse) error {
	policy, err := a.provider.policy(ctx, model.Policy)
	if err != nil {
		return err
	}
	e, say := a.provider.actionEngine(ctx, resp)
	report, err := e.Sync(ctx, policy, model.request())
	if err != nil {
		return err
	}
	written := report.Written()
	say(fmt.Sprintf("%s: %d inserted, %d updated, %d deleted", report.Policy, written.Inserted, written.Updated, written.Deleted))
	if waiting := report.Waiting(); len(waiting) > 0 && report.Err() == nil {
		return fmt.Errorf("%s: paused or still loading, and so not synced. Resume or wait, or name the other tables", strings.Join(waiting, ", "))
	}
	return report.Err()
}
