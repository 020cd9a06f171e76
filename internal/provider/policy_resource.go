package provider

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/spec"
)

type policyResource struct{ provider *Provider }

func (r *policyResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_policy"
}

func (r *policyResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m policyModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); !resp.Diagnostics.HasError() && schedule.known(m.Schedule) && timeZone.known(m.TimeZone) {
		failed(&resp.Diagnostics, "Invalid policy", m.spec().Validate())
	}
}

func (r *policyResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var model policyModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	if failed(&resp.Diagnostics, "Cannot create the policy", install.CreatePolicy(ctx, r.provider.databases, model.spec())) {
		return
	}
	model.set(model.spec())
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
}

func (r *policyResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var model policyModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &model)...); resp.Diagnostics.HasError() || r.provider.databases == nil {
		return
	}
	policy, err := install.Find(ctx, r.provider.databases, policyID.value(model.ID))
	if _, gone := errors.AsType[*catalog.NotFoundError](err); gone {
		resp.State.RemoveResource(ctx)
		return
	}
	if failed(&resp.Diagnostics, "Cannot read the policy", err) {
		return
	}
	if unattended, _ := r.provider.engine(ctx).Unattended(ctx, policy); unattended {
		resp.Diagnostics.AddWarning("No worker is running", fmt.Sprintf("Nothing keeps policy %s up to date. "+
			`Start "terraform-provider-replication run", or set schedule = "manual" and sync it yourself.`, policy.Spec.ID()))
	}
	model.set(policy.Spec)
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
}

func (r *policyResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var model policyModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	if !failed(&resp.Diagnostics, "Cannot update the policy", install.UpdatePolicy(ctx, r.provider.databases, model.spec())) {
		resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
	}
}

func (r *policyResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var model policyModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &model)...); !resp.Diagnostics.HasError() {
		failed(&resp.Diagnostics, "Cannot destroy the policy", install.DeletePolicy(ctx, r.provider.databases, policyID.value(model.ID)))
	}
}

func (r *policyResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	if id, err := spec.ParsePolicyID(req.ID); !failed(&resp.Diagnostics, "Cannot import the policy", err) {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("id"), id.String())...)
	}
}
