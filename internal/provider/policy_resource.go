package provider

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/spec"
)

var (
	policyID     = syntaxOf(spec.ParsePolicyID)
	policyName   = syntaxOf(spec.ParsePolicyName)
	databaseName = syntaxOf(spec.ParseDatabaseName)
	backlog      = syntaxOf(spec.ParseBacklog)
)

type policyResource struct{ provider *Provider }

type policyModel struct {
	ID               types.String `tfsdk:"id"`
	Name             types.String `tfsdk:"name"`
	Source           types.String `tfsdk:"source"`
	Target           types.String `tfsdk:"target"`
	MaxBacklog       types.String `tfsdk:"max_backlog"`
	SourceGeneration types.Int64  `tfsdk:"source_generation"`
	Paused           types.Bool   `tfsdk:"paused"`
}

func (m *policyModel) spec() spec.Policy {
	return spec.Policy{
		Name:             policyName.value(m.Name),
		Source:           databaseName.value(m.Source),
		Target:           databaseName.value(m.Target),
		MaxBacklog:       backlog.value(m.MaxBacklog),
		SourceGeneration: m.SourceGeneration.ValueInt64(),
		Paused:           m.Paused.ValueBool(),
	}
}

func (m *policyModel) set(p spec.Policy) {
	m.ID = types.StringValue(p.ID().String())
	m.Name = policyName.keep(m.Name, p.Name, p.Name)
	m.Source = databaseName.keep(m.Source, p.Source, p.Source)
	m.Target = databaseName.keep(m.Target, p.Target, p.Target)
	m.MaxBacklog = backlog.keep(m.MaxBacklog, p.MaxBacklog, spec.FormatBacklog(p.MaxBacklog))
	m.SourceGeneration = types.Int64Value(p.SourceGeneration)
	m.Paused = types.BoolValue(p.Paused)
}

func (r *policyResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_policy"
}

func (r *policyResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A channel from one database to another. Each sync reads its tables in one source snapshot and commits them together. " +
			"It is stored in schema `replication` of its target.",
		Attributes: map[string]schema.Attribute{
			"id": schema.StringAttribute{
				Computed: true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
				MarkdownDescription: "`<target>/<name>`.",
			},
			"name": schema.StringAttribute{
				Required: true, Validators: policyName.validators(), PlanModifiers: policyName.replaces(),
				MarkdownDescription: "Up to 63 letters, digits, `_`, `-` and `.`, unique on the target. Case makes no difference.",
			},
			"source": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(spec.DefaultSource), Validators: databaseName.validators(),
				MarkdownDescription: fmt.Sprintf("The database to read, by its name in the provider's `databases`. Defaults to `%s`.", spec.DefaultSource),
			},
			"target": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(spec.DefaultTarget),
				Validators: databaseName.validators(), PlanModifiers: databaseName.replaces(),
				MarkdownDescription: fmt.Sprintf("The database to write. It may be the source, if the tables have other names. Defaults to `%s`.", spec.DefaultTarget),
			},
			"max_backlog": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(spec.DefaultMaxBacklog), Validators: backlog.validators(),
				MarkdownDescription: "The size at which triggers stop queueing changes on the source. Nothing is lost: the next sync scans the tables. " +
					fmt.Sprintf("Policies on one source share a queue, and the smallest cap holds. Defaults to `%s`.", spec.DefaultMaxBacklog),
			},
			"source_generation": schema.Int64Attribute{
				Optional: true, Computed: true, Default: int64default.StaticInt64(0), Validators: []validator.Int64{int64validator.AtLeast(0)},
				MarkdownDescription: "A source that is another database, or was restored to an earlier time, stops the policy. " +
					"Raise this to accept it: the next sync makes the target equal to it, **deleting rows that it lacks**. Defaults to `0`.",
			},
			"paused": schema.BoolAttribute{
				Optional: true, Computed: true, Default: booldefault.StaticBool(false),
				MarkdownDescription: "Stops syncs of all tables. A new table still gets its first load. Defaults to `false`.",
			},
		},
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
