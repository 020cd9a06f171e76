package provider

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

type schemaResource struct{ provider *Provider }

func (r *schemaResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_schema"
}

func (r *schemaResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = schemaIdentity.schema()
}

func (r *schemaResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m schemaModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); !resp.Diagnostics.HasError() && method.known(m.Method) && mode.known(m.Mode) {
		failed(&resp.Diagnostics, "Invalid schema", m.spec().Validate())
	}
}

func (r *schemaResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	config, plan, state, exists := planModels[schemaModel](ctx, req, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	if config.TargetSchema.IsNull() {
		if plan.TargetSchema = types.StringUnknown(); !plan.SourceSchema.IsUnknown() {
			plan.TargetSchema = types.StringValue(pg.Spell(schemaName.value(plan.SourceSchema)))
		}
	}
	s, id := plan.spec(), policyID.value(plan.Policy)
	if exists && schemaName.differs(plan.TargetSchema, state.TargetSchema) {
		resp.RequiresReplace.Append(path.Root("target_schema"))
	} else if exists && mode.known(plan.Mode) {
		checkEdit(state.spec().Table("*"), s.Table("*"), &resp.Diagnostics)
	}
	if plan.ID = types.StringUnknown(); known(ctx, plan.Policy, plan.TargetSchema) {
		plan.ID = types.StringValue(spec.SchemaID{Policy: id, Target: s.Target}.String())
	}
	var policy *spec.Policy
	if req.Config.Raw.IsFullyKnown() {
		policy = r.provider.plannedPolicy(ctx, id)
	}
	var tables []spec.Table
	for _, name := range tableName.values(state.Tables) {
		tables = append(tables, s.Table(name.Table))
	}
	// Which tables there are is settled only by the apply.
	if plan.Drift = noDrift; !state.Drift.Equal(noDrift) || !plan.TargetSchema.Equal(state.TargetSchema) || r.provider.unsure(id) ||
		!r.provider.planScope(ctx, policy, state.Scope, tables...).Equal(state.Scope) {
		plan.Tables, plan.Scope = types.ListUnknown(types.StringType), types.ListUnknown(types.StringType)
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...)
	if policy == nil || resp.Plan.Raw.Equal(req.State.Raw) || len(resp.RequiresReplace) > 0 || resp.Diagnostics.HasError() {
		return
	}
	intent := install.Intent{Create: !exists && !r.provider.refreshed(plan.ID.ValueString()), Memory: recall(ctx, req.Private)}
	r.provider.preview(ctx, &resp.Diagnostics, "schema "+pg.Spell(s.Source), func(ctx context.Context) error {
		installs, err := install.PreviewSchema(ctx, r.provider.databases, *policy, s, intent)
		for what, tables := range installs {
			warnOfInstalling(&resp.Diagnostics, strings.Join(tables, ", "), what)
		}
		return err
	})
}

func (r *schemaResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.apply(ctx, req.Plan, install.Intent{Create: true}, &resp.State, resp.Identity, resp.Private, &resp.Diagnostics)
}

func (r *schemaResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var model schemaModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	id := schemaID.value(model.ID)
	if schemaIdentity.set(ctx, resp.Identity, id.String(), &resp.Diagnostics); r.provider.databases == nil {
		return
	}
	r.provider.with(func() { r.provider.read[id.String()] = true })
	stored, reading, err := install.ReadSchema(ctx, r.provider.databases, id, recall(ctx, req.Private))
	if !r.provider.readFailed(ctx, resp, id.Policy, "schema "+pg.Spell(id.Target), err) {
		model.set(id.Policy, stored.Spec)
		model.Tables, model.Scope, model.Drift = stringList(targetsOf(reading.Tables), pg.Name.String), stringList(reading.Scope, pg.Printable), stringList(reading.Drift, pg.Printable)
		resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
		memorise(ctx, resp.Private, reading.Memory, &resp.Diagnostics)
	}
}

func (r *schemaResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var drift types.List
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, path.Root("drift"), &drift)...)
	r.apply(ctx, req.Plan, install.Intent{Drift: verbatim.values(drift), Memory: recall(ctx, req.Private)}, &resp.State, resp.Identity, resp.Private, &resp.Diagnostics)
}

func (r *schemaResource) apply(ctx context.Context, plan tfsdk.Plan, intent install.Intent, state *tfsdk.State, identity *tfsdk.ResourceIdentity, memory private, diags *diag.Diagnostics) {
	var model schemaModel
	if diags.Append(plan.Get(ctx, &model)...); diags.HasError() {
		return
	}
	r.provider.yield(ctx)
	s, policy := model.spec(), policyID.value(model.Policy)
	intent.Began = r.provider.began
	var reading install.Reading
	err := model.Timeouts.within(ctx, operation(intent), func(ctx context.Context) error {
		unmatched, err := r.provider.engine(ctx).ApplySchema(ctx, policy, s, intent)
		if len(unmatched) > 0 {
			diags.AddWarning("A pattern matches no table", pg.Printable(fmt.Sprintf("Schema %s has no table like %q.", pg.Spell(s.Source), unmatched)))
		}
		if err == nil {
			_, reading, err = install.ReadSchema(ctx, r.provider.databases, spec.SchemaID{Policy: policy, Target: s.Target}, intent.Memory)
		}
		return err
	})
	if failed(diags, "Cannot replicate the schema", err) {
		return
	}
	model.set(policy, s)
	model.Tables, model.Scope = stringList(targetsOf(reading.Tables), pg.Name.String), stringList(reading.Scope, pg.Printable)
	diags.Append(state.Set(ctx, model)...)
	schemaIdentity.set(ctx, identity, model.ID.ValueString(), diags)
	memorise(ctx, memory, reading.Memory, diags)
}

func (r *schemaResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	defer r.provider.changing()()
	var model schemaModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	id := schemaID.value(model.ID)
	destroyed(&resp.Diagnostics, "schema "+pg.Spell(id.Target), model.Timeouts.within(ctx, "delete", func(ctx context.Context) error {
		return install.DeleteSchema(ctx, r.provider.databases, id, install.Removal{Force: r.provider.force(id.Policy, recall(ctx, req.Private).Force)})
	}))
}

func (r *schemaResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	schemaIdentity.importState(ctx, req, resp, func(text string) (string, error) {
		id, err := spec.ParseSchemaID(text)
		return id.String(), err
	})
}

func (r *schemaResource) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = listSchema("The schemas in the catalogs, for `terraform query`.")
}

func (r *schemaResource) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	r.provider.list(ctx, req, stream, schemaIdentity, func(c catalog.Catalog, policy catalog.Policy, add found) error {
		schemas, err := c.Schemas(ctx, policy)
		for _, s := range schemas {
			add(spec.SchemaID{Policy: policy.Spec.ID(), Target: s.Spec.Target}.String(), func(state *tfsdk.Resource) diag.Diagnostics {
				var model schemaModel
				diags := state.Get(ctx, &model)
				model.set(policy.Spec.ID(), s.Spec)
				return append(diags, state.Set(ctx, model)...)
			})
		}
		return err
	})
}
