package provider

import (
	"context"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

type tableResource struct{ provider *Provider }

func (r *tableResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName, resp.ResourceBehavior.MutableIdentity = req.ProviderTypeName+"_table", true
}

func (r *tableResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = tableIdentity.schema()
}

// Create returns no state on failure, so nothing is tainted and the next Create resumes the load.
func (r *tableResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var model tableModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	if !failed(&resp.Diagnostics, "Cannot replicate the table", r.apply(ctx, &model, install.Intent{Create: true}, resp.Private, &resp.Diagnostics)) {
		resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
		tableIdentity.set(ctx, resp.Identity, model.ID.ValueString(), &resp.Diagnostics)
	}
}

func (r *tableResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var model tableModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	id := tableID.value(model.ID)
	if tableIdentity.set(ctx, resp.Identity, id.String(), &resp.Diagnostics); r.provider.databases == nil {
		return
	}
	r.provider.with(func() { r.provider.read[id.String()] = true })
	reading, err := install.ReadTable(ctx, r.provider.databases, id, recall(ctx, req.Private))
	if !r.provider.readFailed(ctx, resp, id.Policy, id.Target.String(), err) {
		model.setStored(id.Policy, reading.Tables[0], reading.Drift)
		resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
		memorise(ctx, resp.Private, reading.Memory, &resp.Diagnostics)
	}
}

func (m *tableModel) setStored(policy spec.PolicyID, t catalog.Table, drift []string) {
	m.set(policy, t.Spec)
	m.EffectiveMethod, m.Drift, m.Scope = types.StringValue(string(t.Method)), stringList(drift, pg.Printable), stringList(t.Layout.Reach.Lines, pg.Printable)
}

// tableIntent is that of an update from state.
func tableIntent(state tableModel, policy spec.PolicyID, memory install.Memory) install.Intent {
	intent := install.Intent{Drift: verbatim.values(state.Drift), Memory: memory}
	if from := policyID.value(state.Policy); from != policy {
		intent.From = from.Name
	}
	return intent
}

func (r *tableResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var model, state tableModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	intent := tableIntent(state, policyID.value(model.Policy), recall(ctx, req.Private))
	var err error
	// Another spelling or another timeout concerns only the state.
	if intent.From == "" && state.Drift.Equal(noDrift) && model.Scope.Equal(state.Scope) && reflect.DeepEqual(model.spec(), state.spec()) {
		model.EffectiveMethod = state.EffectiveMethod
	} else {
		model.EffectiveMethod = types.StringNull()
		err = r.apply(ctx, &model, intent, resp.Private, &resp.Diagnostics)
	}
	// Once the catalog has the table under its new policy, the state must look for it there.
	if err == nil || intent.From != "" && !model.EffectiveMethod.IsNull() {
		resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
		tableIdentity.set(ctx, resp.Identity, model.ID.ValueString(), &resp.Diagnostics)
	}
	failed(&resp.Diagnostics, "Cannot replicate the table", err)
}

// apply completes the model if the definition was stored, even if what follows that fails.
func (r *tableResource) apply(ctx context.Context, model *tableModel, intent install.Intent, state private, diags *diag.Diagnostics) error {
	defer r.provider.changing()()
	policy, table := policyID.value(model.Policy), model.spec()
	intent.Began = r.provider.began
	var applied engine.Applied
	err := model.Timeouts.within(ctx, operation(intent), func(ctx context.Context) (err error) {
		applied, err = r.provider.engine(ctx).ApplyTable(ctx, policy, table, intent)
		return err
	})
	if applied.Method != "" {
		model.set(policy, table)
		if model.EffectiveMethod = types.StringValue(string(applied.Method)); model.Scope.IsUnknown() {
			model.Scope = stringList(applied.Scope, pg.Printable)
		}
	}
	if err != nil {
		return err
	}
	if applied.Warning != "" {
		diags.AddWarning("The table's runs will be slow", pg.Printable(table.Source.String()+": "+applied.Warning))
	}
	r.provider.memoriseApplied(ctx, state, policy, diags, table.Target)
	return nil
}

func (r *tableResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	defer r.provider.changing()()
	var model tableModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	id := tableID.value(model.ID)
	removal := install.Removal{Force: r.provider.force(id.Policy, recall(ctx, req.Private).Force), DropTarget: model.DropTargetOnDestroy.ValueBool()}
	destroyed(&resp.Diagnostics, id.Target.String(), model.Timeouts.within(ctx, "delete", func(ctx context.Context) error {
		return install.DeleteTable(ctx, r.provider.databases, id, removal)
	}))
}

func (r *tableResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	tableIdentity.importState(ctx, req, resp, func(text string) (string, error) {
		id, err := spec.ParseTableID(text)
		return id.String(), err
	})
}

func (r *tableResource) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = listSchema("The tables in the catalogs, other than those that a schema stands for, for `terraform query`.")
}

func (r *tableResource) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	r.provider.list(ctx, req, stream, tableIdentity, func(c catalog.Catalog, policy catalog.Policy, add found) error {
		tables, err := c.Tables(ctx, policy)
		for _, t := range slices.DeleteFunc(tables, func(t catalog.Table) bool { return t.SchemaID != 0 }) {
			add(spec.TableID{Policy: policy.Spec.ID(), Target: t.Spec.Target}.String(), func(state *tfsdk.Resource) diag.Diagnostics {
				var model tableModel
				diags := state.Get(ctx, &model)
				model.setStored(policy.Spec.ID(), t, nil)
				return append(diags, state.Set(ctx, model)...)
			})
		}
		return err
	})
}
