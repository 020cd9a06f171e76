package provider

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
)

// identity names the parts of a resource's id, in order.
type identity []string

var (
	policyIdentity = identity{"database", "name"}
	tableIdentity  = identity{"database", "policy", "target_table"}
	schemaIdentity = identity{"database", "policy", "target_schema"}
)

var identityDescriptions = map[string]string{
	"database": "The name of the policy's target database.", "name": "The policy's name.", "policy": "The policy's name.",
	"target_table": "The table on the target, in SQL spelling.", "target_schema": "The schema on the target, in SQL spelling.",
}

func (parts identity) schema() identityschema.Schema {
	attributes := map[string]identityschema.Attribute{}
	for _, name := range parts {
		attributes[name] = identityschema.StringAttribute{RequiredForImport: true, Description: identityDescriptions[name]}
	}
	return identityschema.Schema{Attributes: attributes}
}

func (parts identity) set(ctx context.Context, to *tfsdk.ResourceIdentity, id string, diags *diag.Diagnostics) {
	for i, value := range strings.SplitN(id, "/", len(parts)) {
		diags.Append(to.SetAttribute(ctx, path.Root(parts[i]), value)...)
	}
}

// importState takes an id or an identity in any spelling, which clean makes the one of.
func (parts identity) importState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse, clean func(string) (string, error)) {
	text := req.ID
	if text == "" && req.Identity != nil {
		values := make([]string, len(parts))
		for i, name := range parts {
			resp.Diagnostics.Append(req.Identity.GetAttribute(ctx, path.Root(name), &values[i])...)
		}
		text = strings.Join(values, "/")
	}
	if id, err := clean(text); !failed(&resp.Diagnostics, "Cannot import", err) {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("id"), id)...)
		parts.set(ctx, resp.Identity, id, &resp.Diagnostics)
	}
}
