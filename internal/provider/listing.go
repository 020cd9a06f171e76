package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/pg"
)

func listSchema(description string) schema.Schema {
	return schema.Schema{MarkdownDescription: description + " It needs Terraform 1.14.", Attributes: map[string]schema.Attribute{
		"policy": schema.StringAttribute{Optional: true, MarkdownDescription: "Only this policy, by name or id. Defaults to all in the defined databases."},
	}}
}

// found adds a resource to a list. fill completes its state, which has only its id.
type found func(id string, fill func(*tfsdk.Resource) diag.Diagnostics)

// list calls each with the catalog of every policy that the configuration asks for.
func (p *Provider) list(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream, parts identity, each func(catalog.Catalog, catalog.Policy, found) error) {
	var results []list.ListResult
	add := func(id string, fill func(*tfsdk.Resource) diag.Diagnostics) {
		result := req.NewListResult(ctx)
		result.DisplayName = pg.Printable(id)
		if parts.set(ctx, result.Identity, id, &result.Diagnostics); req.IncludeResource {
			result.Diagnostics.Append(result.Resource.SetAttribute(ctx, path.Root("id"), id)...)
			result.Diagnostics.Append(fill(result.Resource)...)
		}
		results = append(results, result)
	}
	var only types.String
	diags := req.Config.GetAttribute(ctx, path.Root("policy"), &only)
	policies, err := p.listed(ctx, only)
	for i := 0; i < len(policies) && err == nil; i++ {
		err = p.databases.With(ctx, policies[i].Spec.Target, func(conn *pg.Conn) error { return each(catalog.Catalog{Conn: conn}, policies[i], add) })
	}
	if stream.Results = slices.Values(results); failed(&diags, "Cannot list", err) {
		stream.Results = list.ListResultsStreamDiagnostics(diags)
	}
}

func (p *Provider) listed(ctx context.Context, only types.String) ([]catalog.Policy, error) {
	switch {
	case p.databases == nil:
		return nil, errUnknownDatabases
	case only.IsNull():
		return p.engine(ctx).Policies(ctx)
	}
	policy, err := p.engine(ctx).Resolve(ctx, only.ValueString())
	return []catalog.Policy{policy}, err
}
