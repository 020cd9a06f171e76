package provider

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

type tableResource struct{ provider *Provider }

func (r *tableResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_table"
}

func (r *tableResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m tableModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	// Terraform validates again once values are known, and malformed ones have their own error.
	wellFormed := tableName.known(m.SourceTable) && tableName.known(m.TargetTable) && method.known(m.Method) && mode.known(m.Mode) &&
		expression.known(m.Cursor) && recheck.known(m.Recheck) && !m.InstallWatermark.IsUnknown()
	if wellFormed && !slices.ContainsFunc(m.spec().ColumnLists(), func(l spec.ColumnList) bool { return slices.Contains(l.Names, "") }) {
		failed(&resp.Diagnostics, "Invalid table", m.spec().Validate())
	}
}

func (r *tableResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var config, plan, state tableModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	exists := !req.State.Raw.IsNull()
	if exists {
		resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	}
	if resp.Diagnostics.HasError() {
		return
	}
	if config.TargetTable.IsNull() {
		plan.TargetTable = types.StringUnknown()
		if !plan.SourceTable.IsUnknown() {
			plan.TargetTable = types.StringValue(tableName.value(plan.SourceTable).String())
		}
	}
	if exists && tableName.differs(plan.TargetTable, state.TargetTable) {
		resp.RequiresReplace.Append(path.Root("target_table"))
	} else if exists && mode.known(plan.Mode) {
		checkEdit(state.spec(), plan.spec(), &resp.Diagnostics)
	}
	// Read found the causes, so planning none is what asks for the update that mends them.
	plan.Drift = noDrift
	if chosen := method.value(plan.Method); chosen != spec.Auto && !plan.Method.IsUnknown() {
		plan.EffectiveMethod = types.StringValue(string(chosen))
	} else if !state.Drift.Equal(noDrift) || !plan.TargetTable.Equal(state.TargetTable) {
		plan.EffectiveMethod = types.StringUnknown()
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...)
}

// checkEdit looks at a change of a definition that keeps its target table.
func checkEdit(old, t spec.Table, diags *diag.Diagnostics) {
	if err := old.Mode.CheckChange(t.Mode); err != nil {
		diags.AddAttributeError(path.Root("mode"), "Cannot change the mode", pg.Printable(t.Source.String()+": "+err.Error()))
	}
	if warnings := t.Warnings(old); len(warnings) > 0 {
		diags.AddWarning("Rows of "+pg.Printable(t.Target.String())+" are affected", strings.Join(warnings, "\n"))
	}
}

// Create returns no state on failure, so nothing is tainted and the next Create resumes the load.
func (r *tableResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.apply(ctx, req.Plan, &resp.State, &resp.Diagnostics, install.Intent{Create: true})
}

func (r *tableResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var model tableModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &model)...); resp.Diagnostics.HasError() || r.provider.databases == nil {
		return
	}
	id := tableID.value(model.ID)
	table, drift, err := install.ReadTable(ctx, r.provider.databases, id)
	if _, gone := errors.AsType[*catalog.NotFoundError](err); gone {
		resp.State.RemoveResource(ctx)
		return
	}
	if failed(&resp.Diagnostics, "Cannot read "+pg.Printable(id.Target.String()), err) {
		return
	}
	model.set(id.Policy, table.Spec)
	model.EffectiveMethod, model.Drift = types.StringValue(string(table.Method)), stringList(drift, pg.Printable)
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
}

func (r *tableResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var drift types.List
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, path.Root("drift"), &drift)...)
	r.apply(ctx, req.Plan, &resp.State, &resp.Diagnostics, install.Intent{Drift: verbatim.values(drift)})
}

func (r *tableResource) apply(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State, diags *diag.Diagnostics, intent install.Intent) {
	var model tableModel
	if diags.Append(plan.Get(ctx, &model)...); diags.HasError() {
		return
	}
	policy, table := policyID.value(model.Policy), model.spec()
	applied, err := r.provider.engine(ctx).ApplyTable(ctx, policy, table, intent)
	if failed(diags, "Cannot replicate the table", err) {
		return
	}
	if applied.Warning != "" {
		diags.AddWarning("The table's runs will be slow", pg.Printable(table.Source.String()+": "+applied.Warning))
	}
	model.set(policy, table)
	model.EffectiveMethod = types.StringValue(string(applied.Method))
	diags.Append(state.Set(ctx, model)...)
}

func (r *tableResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var model tableModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &model)...); !resp.Diagnostics.HasError() {
		id := tableID.value(model.ID)
		failed(&resp.Diagnostics, "Cannot destroy "+pg.Printable(id.Target.String()), install.DeleteTable(ctx, r.provider.databases, id))
	}
}

func (r *tableResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	if id, err := spec.ParseTableID(req.ID); !failed(&resp.Diagnostics, "Cannot import the table", err) {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("id"), id.String())...)
	}
}
