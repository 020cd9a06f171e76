package provider

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

func (r *tableResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m tableModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	// Terraform validates again once values are known, and malformed ones have their own error.
	wellFormed := tableName.known(m.SourceTable) && tableName.known(m.TargetTable) && method.known(m.Method) && mode.known(m.Mode) &&
		expression.known(m.Cursor) && recheck.known(m.Recheck) && known(ctx, m.InstallWatermark, m.TwoWay)
	if wellFormed && !slices.ContainsFunc(m.spec().ColumnLists(), func(l spec.ColumnList) bool { return slices.Contains(l.Names, "") }) {
		failed(&resp.Diagnostics, "Invalid table", m.spec().Validate())
	}
}

func (r *tableResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	config, plan, state, exists := planModels[tableModel](ctx, req, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	if config.TargetTable.IsNull() {
		plan.TargetTable = types.StringUnknown()
		if !plan.SourceTable.IsUnknown() {
			plan.TargetTable = types.StringValue(tableName.value(plan.SourceTable).String())
		}
	}
	plan.SourceTable, plan.TargetTable = tableName.settle(plan.SourceTable, state.SourceTable), tableName.settle(plan.TargetTable, state.TargetTable)
	t, id := plan.spec(), policyID.value(plan.Policy)
	switch {
	case !exists:
	case tableName.differs(plan.TargetTable, state.TargetTable):
		resp.RequiresReplace.Append(path.Root("target_table"))
	case plan.Policy.IsUnknown() || !r.provider.sameTarget(ctx, policyID.value(state.Policy), id):
		resp.RequiresReplace.Append(path.Root("policy"))
	case mode.known(plan.Mode):
		checkEdit(state.spec(), t, &resp.Diagnostics)
	}
	if plan.ID = types.StringUnknown(); known(ctx, plan.Policy, plan.TargetTable) {
		plan.ID = types.StringValue(spec.TableID{Policy: id, Target: t.Target}.String())
	}
	var policy *spec.Policy
	if req.Config.Raw.IsFullyKnown() {
		policy = r.provider.plannedPolicy(ctx, id)
	}
	plan.Scope = r.provider.planScope(ctx, policy, state.Scope, t)
	if exists && !req.Config.Raw.IsFullyKnown() || r.provider.unsure(id) {
		plan.Scope = types.ListUnknown(types.StringType)
	}
	// Read found the causes, so planning none is what asks for the update that mends them.
	plan.Drift = noDrift
	if t.Method != spec.Auto && !plan.Method.IsUnknown() {
		plan.EffectiveMethod = types.StringValue(string(t.Method))
	} else if !state.Drift.Equal(noDrift) || !plan.TargetTable.Equal(state.TargetTable) || !plan.Scope.Equal(state.Scope) {
		plan.EffectiveMethod = types.StringUnknown()
	}
	if exists && plan.EffectiveMethod.IsUnknown() {
		// The framework made it unknown before the spellings were settled, and that alone is no change.
		settled := plan
		settled.EffectiveMethod = state.EffectiveMethod
		if resp.Diagnostics.Append(resp.Plan.Set(ctx, settled)...); resp.Plan.Raw.Equal(req.State.Raw) {
			return
		}
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...)
	if policy == nil || resp.Plan.Raw.Equal(req.State.Raw) || len(resp.RequiresReplace) > 0 || resp.Diagnostics.HasError() {
		return
	}
	intent := tableIntent(state, id, recall(ctx, req.Private))
	// A replacement is planned a second time, as a create that would find the table still there.
	intent.Create = !exists && !r.provider.refreshed(plan.ID.ValueString())
	r.provider.preview(ctx, &resp.Diagnostics, t.Source.String(), func(ctx context.Context) error {
		installs, err := install.PreviewTable(ctx, r.provider.databases, *policy, t, intent)
		warnOfInstalling(&resp.Diagnostics, t.Source.String(), installs)
		return err
	})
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
