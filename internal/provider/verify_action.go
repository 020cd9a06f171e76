package provider

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type verifyAction struct{ provider *Provider }

type verifyModel struct {
	Policy types.String `tfsdk:"policy"`
	Tables types.List   `tfsdk:"tables"`
	Repair types.Bool   `tfsdk:"repair"`
}

func (a *verifyAction) Metadata(_ context.Context, req action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_verify"
}

func (a *verifyAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Compares the content of a policy's tables, as the `verify` command does, and fails on a difference. It needs Terraform 1.14.",
		Attributes: map[string]schema.Attribute{
			"policy": actionPolicy,
			"tables": actionTables,
			"repair": schema.BoolAttribute{Optional: true, MarkdownDescription: "Make the tables that differ equal to the source, and do not fail."},
		},
	}
}

func (a *verifyAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	var model verifyModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &model)...); !resp.Diagnostics.HasError() {
		failed(&resp.Diagnostics, "Verification failed", a.verify(ctx, model, resp))
	}
}

func (a *verifyAction) verify(ctx context.Context, model verifyModel, resp *action.InvokeResponse) error {
	policy, err := a.provider.policy(ctx, model.Policy)
	if err != nil {
		return err
	}
	e, say := a.provider.actionEngine(ctx, resp)
	result, err := e.Verify(ctx, policy, tableName.values(model.Tables), model.Repair.ValueBool())
	errs := []error{err, result.Err()}
	for _, t := range result.Tables {
		counts := fmt.Sprintf("%d missing, %d extra, %d different", t.Missing, t.Extra, t.Different)
		say(fmt.Sprintf("%s: %s (%s)", t.Table, t.Outcome(), counts))
		if t.Differs() {
			errs = append(errs, fmt.Errorf("%s: %s. Set repair = true, or list the keys with the verify command", t.Table, counts))
		}
	}
	return errors.Join(errs...)
}
