package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/capture"
	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

// private is a resource's private state.
type private interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func recall(ctx context.Context, state private) (memory install.Memory) {
	text, _ := state.GetKey(ctx, "memory")
	_ = json.Unmarshal(text, &memory) // an import has none
	return memory
}

func memorise(ctx context.Context, state private, memory install.Memory, diags *diag.Diagnostics) {
	text, err := json.Marshal(memory)
	if !failed(diags, "Cannot store private state", err) {
		diags.Append(state.SetKey(ctx, "memory", text)...)
	}
}

// memoriseApplied follows a change. If it fails, the next refresh makes up for it.
func (p *Provider) memoriseApplied(ctx context.Context, state private, id spec.PolicyID, diags *diag.Diagnostics, targets ...pg.Name) {
	if memory, err := install.Remember(ctx, p.databases, id, recall(ctx, state), targets...); err == nil {
		memorise(ctx, state, memory, diags)
	}
}

// readFailed deals with the error of a Read, if there is one. A database that is out of reach keeps the state
// as it is. A definition that its own catalog has lost is drift, and only one that is somewhere else is gone.
func (p *Provider) readFailed(ctx context.Context, resp *resource.ReadResponse, id spec.PolicyID, what string, err error) bool {
	memory := recall(ctx, resp.Private)
	if missing, ok := errors.AsType[*catalog.NotFoundError](err); ok {
		var lost bool
		if lost, err = memory.Holds(ctx, p.databases, id.Database); err == nil {
			if lost && !missing.Taken {
				resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("drift"), []string{install.MissingCause})...)
			} else {
				resp.State.RemoveResource(ctx)
			}
			return true
		}
	}
	if memory.Target != "" && unreachable(&resp.Diagnostics, err) {
		memory.Force = p.force(id, memory.Force)
		memorise(ctx, resp.Private, memory, &resp.Diagnostics)
		return true
	}
	return failed(&resp.Diagnostics, "Cannot read "+pg.Printable(what), err)
}

// unreachable adds a warning if err says that a database is out of reach.
func unreachable(diags *diag.Diagnostics, err error) bool {
	down, ok := errors.AsType[*pg.UnreachableError](err)
	if ok {
		diags.AddWarning(fmt.Sprintf("Database %q cannot be reached", down.Database), "What depends on it was not refreshed, so drift there is unknown: "+pg.Lines(err))
	}
	return ok
}

// unknowable is unreachable for a data source, whose databases may also be unknown until apply.
func unknowable(diags *diag.Diagnostics, err error) bool {
	if errors.Is(err, errUnknownDatabases) {
		diags.AddWarning("The provider's databases are not yet known", pg.Lines(err))
		return true
	}
	return unreachable(diags, err)
}

// destroyed reports the outcome of a Delete.
func destroyed(diags *diag.Diagnostics, what string, err error) {
	if _, forced := errors.AsType[*install.ForcedError](err); forced {
		diags.AddWarning("Destroyed by force", pg.Printable(what)+": "+pg.Lines(err))
		return
	}
	failed(diags, "Cannot destroy "+pg.Printable(what), err)
}

// planModels reads a request that is no destroy. state is the zero value unless the resource exists.
func planModels[M tableModel | schemaModel](ctx context.Context, req resource.ModifyPlanRequest, diags *diag.Diagnostics) (config, plan, state M, exists bool) {
	diags.Append(req.Config.Get(ctx, &config)...)
	diags.Append(req.Plan.Get(ctx, &plan)...)
	if exists = !req.State.Raw.IsNull(); exists {
		diags.Append(req.State.Get(ctx, &state)...)
	}
	return config, plan, state, exists
}

// A plan must not wait long for a table that DDL holds.
const previewPatience = 15 * time.Second

// preview warns of what an apply would refuse. A database may yet be created by the same apply, so that is no refusal.
func (p *Provider) preview(ctx context.Context, diags *diag.Diagnostics, what string, try func(context.Context) error) {
	var applying bool
	if p.with(func() { applying = p.applying }); applying || p.databases == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, previewPatience)
	defer cancel()
	if err := try(ctx); err != nil && ctx.Err() == nil && !pg.Unreachable(err) {
		diags.AddWarning("As things stand, apply would refuse "+pg.Printable(what), pg.Lines(err))
	}
}

func warnOfInstalling(diags *diag.Diagnostics, tables string, installs capture.Installing) {
	if installs.Kind != "" {
		// Terraform shows the first of the warnings that share a summary, and counts the rest.
		diags.AddWarning("Apply will install "+installs.Kind+" on the source", pg.Printable(tables+" will get "+installs.Detail+". Destroy removes that again."))
	}
}

// planScope is the scope attribute under a planned policy. known is what the state has, if there is one.
func (p *Provider) planScope(ctx context.Context, policy *spec.Policy, known types.List, tables ...spec.Table) types.List {
	if policy != nil && p.databases != nil {
		if lines, err := install.Reach(ctx, p.databases, *policy, tables...); err == nil {
			return stringList(lines, pg.Printable)
		}
	}
	if known.IsNull() {
		return types.ListUnknown(types.StringType)
	}
	return known
}

var (
	driftAttribute = schema.ListAttribute{
		ElementType: types.StringType, Computed: true,
		MarkdownDescription: "What is wrong. Any cause plans an update in place, which mends it or says how to.",
	}
	scopeAttribute = schema.ListAttribute{
		ElementType: types.StringType, Computed: true,
		MarkdownDescription: "The foreign keys, restrictions and parameters of the policy that bear on the rows. Empty if none does.",
	}
)

type timeoutsModel struct {
	Create types.String `tfsdk:"create"`
	Update types.String `tfsdk:"update"`
	Delete types.String `tfsdk:"delete"`
}

// The framework's own timeouts would not take 1d.
func timeoutsBlock() map[string]schema.Block {
	attributes := map[string]schema.Attribute{}
	for _, name := range []string{"create", "update", "delete"} {
		attributes[name] = schema.StringAttribute{Optional: true, Validators: duration.validators(), MarkdownDescription: "A duration such as `30m`."}
	}
	return map[string]schema.Block{"timeouts": schema.SingleNestedBlock{
		Attributes: attributes, MarkdownDescription: "Limits on each operation. There are none by default. One that is cut short resumes with the next apply.",
	}}
}

// within runs fn under the timeout of an operation. t may be nil.
func (t *timeoutsModel) within(ctx context.Context, operation string, fn func(context.Context) error) error {
	if t == nil {
		return fn(ctx)
	}
	limit := duration.value(map[string]types.String{"create": t.Create, "update": t.Update, "delete": t.Delete}[operation])
	if limit == 0 {
		return fn(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := fn(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("timeouts.%s of %s has passed: %w", operation, spec.FormatDuration(limit), err)
	}
	return err
}

func operation(intent install.Intent) string {
	if intent.Create {
		return "create"
	}
	return "update"
}
