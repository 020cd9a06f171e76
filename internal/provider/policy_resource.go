package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/spec"
)

type policyResource struct{ provider *Provider }

func (r *policyResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_policy"
}

func (r *policyResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = policyIdentity.schema()
}

func (r *policyResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m policyModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() || !schedule.known(m.Schedule) || !timeZone.known(m.TimeZone) {
		return
	}
	// Terraform validates again once values are known.
	policy := m.spec()
	if !known(ctx, m.Restrictions, m.References, m.IgnoreForeignKeys) || m.Parameters.IsUnknown() {
		policy.Scoping = spec.Scoping{}
	}
	failed(&resp.Diagnostics, "Invalid policy", policy.Validate())
}

func (r *policyResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var plan policyModel
	if req.Plan.Raw.IsNull() {
		return
	}
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	var target types.String
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("target"), &target)...); target.IsNull() {
		if plan.Target = target; plan.Directory.IsNull() {
			plan.Target = types.StringValue(spec.DefaultTarget)
		}
	}
	// An id that is known lets the policy's tables be previewed, and keeps them from being replaced.
	policy := plan.spec()
	if plan.Drift, plan.ID = noDrift, types.StringUnknown(); known(ctx, plan.Name, plan.Target) && (plan.Directory.IsNull() || known(ctx, plan.Source)) {
		plan.ID = types.StringValue(policy.ID().String())
	}
	if !req.State.Raw.IsNull() {
		var state policyModel
		if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); !plan.ID.Equal(state.ID) || plan.Directory.IsNull() != state.Directory.IsNull() {
			resp.RequiresReplace.Append(path.Root("target"), path.Root("source"), path.Root("directory"))
		}
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...)
	if !resp.Plan.Raw.IsFullyKnown() {
		r.provider.with(func() { r.provider.planned[policy.ID()] = nil })
		return
	}
	r.provider.with(func() { r.provider.planned[policy.ID()] = &policy })
	if !resp.Plan.Raw.Equal(req.State.Raw) {
		r.provider.preview(ctx, &resp.Diagnostics, "policy "+policy.Name, func(ctx context.Context) error {
			return install.PreviewPolicy(ctx, r.provider.databases, policy, req.State.Raw.IsNull())
		})
	}
}

func (r *policyResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	defer r.provider.changing()()
	var model policyModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	policy := model.spec()
	if failed(&resp.Diagnostics, "Cannot create the policy", install.CreatePolicy(ctx, r.provider.databases, policy, install.Memory{})) {
		return
	}
	model.set(policy)
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
	policyIdentity.set(ctx, resp.Identity, policy.ID().String(), &resp.Diagnostics)
	r.provider.memoriseApplied(ctx, resp.Private, policy.ID(), &resp.Diagnostics)
}

func (r *policyResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var model policyModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	id := policyID.value(model.ID)
	if policyIdentity.set(ctx, resp.Identity, id.String(), &resp.Diagnostics); r.provider.databases == nil {
		return
	}
	r.provider.with(func() { r.provider.forced[id] = model.ForceDestroy.ValueBool() })
	policy, err := install.Find(ctx, r.provider.databases, id)
	if r.provider.readFailed(ctx, resp, id, "policy "+id.Name, err) {
		return
	}
	if unattended, _ := r.provider.engine(ctx).Unattended(ctx, policy); unattended {
		resp.Diagnostics.AddWarning("No worker is running", fmt.Sprintf("Nothing keeps policy %s up to date. "+
			`Start "terraform-provider-replication run", or set schedule = "manual" and sync it yourself.`, id))
	}
	model.set(policy.Spec)
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
	r.provider.memoriseApplied(ctx, resp.Private, id, &resp.Diagnostics)
}

func (r *policyResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	defer r.provider.changing()()
	var model, old policyModel
	resp.Diagnostics.Append(req.State.Get(ctx, &old)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	policy := model.spec()
	err := install.UpdatePolicy(ctx, r.provider.databases, policy, recall(ctx, req.Private))
	// force_destroy is for when the target is out of reach, so the state alone can take it.
	if install.OnlyForceDiffers(old.spec(), policy) && unreachable(&resp.Diagnostics, err) {
		err = nil
	}
	if !failed(&resp.Diagnostics, "Cannot update the policy", err) {
		resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
		policyIdentity.set(ctx, resp.Identity, policy.ID().String(), &resp.Diagnostics)
		r.provider.memoriseApplied(ctx, resp.Private, policy.ID(), &resp.Diagnostics)
	}
}

func (r *policyResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	defer r.provider.changing()()
	var model policyModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &model)...); !resp.Diagnostics.HasError() {
		destroyed(&resp.Diagnostics, "policy "+model.spec().Name, install.DeletePolicy(ctx, r.provider.databases, model.spec(), recall(ctx, req.Private)))
	}
}

func (r *policyResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	policyIdentity.importState(ctx, req, resp, func(text string) (string, error) {
		id, err := spec.ParsePolicyID(text)
		return id.String(), err
	})
}

func (r *policyResource) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = listSchema("The policies in the catalogs, for `terraform query`.")
}

func (r *policyResource) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	r.provider.list(ctx, req, stream, policyIdentity, func(_ catalog.Catalog, policy catalog.Policy, add found) error {
		add(policy.Spec.ID().String(), func(state *tfsdk.Resource) diag.Diagnostics {
			var model policyModel
			diags := state.Get(ctx, &model)
			model.set(policy.Spec)
			return append(diags, state.Set(ctx, model)...)
		})
		return nil
	})
}
