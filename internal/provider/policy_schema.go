package provider

import (
	"context"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/spec"
)

func (r *policyResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A channel from one database to another. Each sync reads its tables in one source snapshot and commits them together. " +
			"It is stored in schema `replication` of its target.",
		Attributes: map[string]schema.Attribute{
			"id": schema.StringAttribute{
				Computed:            true,
				MarkdownDescription: "`<target>/<name>`, or with a `directory` `<source>/<name>`.",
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
				Optional: true, Computed: true, Validators: databaseName.validators(),
				MarkdownDescription: fmt.Sprintf("The database to write. It may be the source, if the tables have other names. Defaults to `%s`.", spec.DefaultTarget),
			},
			"directory": schema.StringAttribute{
				Optional: true, Validators: append(directory.validators(), stringvalidator.ConflictsWith(path.MatchRoot("target"))),
				MarkdownDescription: "In place of `target`: a directory to write [bundles](../guides/sites.md) to, for a site with no connection. " +
					"Terraform and every worker must reach it by this path. The policy is then stored on its source.",
			},
			"schedule": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(string(spec.DefaultSchedule)), Validators: schedule.validators(),
				MarkdownDescription: "When [a worker](../guides/worker.md) syncs the policy: a duration of at least `1s`, five cron fields or a word like `@daily`, " +
					fmt.Sprintf("`continuous`, or `manual` for never. Missed times collapse into one run. Defaults to `%s`.", spec.DefaultSchedule),
			},
			"time_zone": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(spec.DefaultTimeZone), Validators: timeZone.validators(),
				MarkdownDescription: "The IANA zone in which a cron `schedule` is read. Defaults to `UTC`.",
			},
			"priority": schema.Int64Attribute{
				Optional: true, Computed: true, Default: int64default.StaticInt64(0), Validators: []validator.Int64{int64validator.Between(-1000, 1000)},
				MarkdownDescription: "When workers are busy, the policies of a target with a higher priority go first. From -1000 to 1000. Defaults to `0`.",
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
			"max_lag": schema.StringAttribute{
				Optional: true, Validators: duration.validators(),
				MarkdownDescription: "A duration. A table whose lag is past it makes the policy unhealthy and shows as drift, and apply catches it up.",
			},
			"reader_roles": schema.ListAttribute{
				ElementType: types.StringType, Optional: true, Validators: role.emptyListValidators(),
				MarkdownDescription: "Roles that may read the catalog, and so plan and show the status. They get no access to rows. They must exist on the target.",
			},
			"force_destroy": schema.BoolAttribute{
				Optional: true, Computed: true, Default: booldefault.StaticBool(false),
				MarkdownDescription: "Lets the policy and its tables be destroyed though an end cannot be reached. Apply it first. Defaults to `false`.",
			},
			"drift": driftAttribute,
		},
	}
	maps.Copy(resp.Schema.Attributes, scopingAttributes())
}
