package provider

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/engine"
)

type statusDataSource struct{ provider *Provider }

type statusModel struct {
	Policy      types.String                `tfsdk:"policy"`
	Healthy     types.Bool                  `tfsdk:"healthy"`
	LagSeconds  *float64                    `tfsdk:"lag_seconds"`
	LastSyncAt  *string                     `tfsdk:"last_sync_at"`
	NextSyncAt  *string                     `tfsdk:"next_sync_at"`
	WorkerAlive types.Bool                  `tfsdk:"worker_alive"`
	RetainedWAL *int64                      `tfsdk:"retained_wal_bytes"`
	Tables      map[string]tableStatusModel `tfsdk:"tables"`
}

type tableStatusModel struct {
	State          string       `tfsdk:"state"`
	Method         string       `tfsdk:"method"`
	MethodReason   types.String `tfsdk:"method_reason"`
	LagSeconds     *float64     `tfsdk:"lag_seconds"`
	LastSyncAt     *string      `tfsdk:"last_sync_at"`
	PendingChanges *int64       `tfsdk:"pending_changes"`
	RowsLoaded     int64        `tfsdk:"rows_loaded"`
	RowsInserted   int64        `tfsdk:"rows_inserted"`
	RowsUpdated    int64        `tfsdk:"rows_updated"`
	RowsDeleted    int64        `tfsdk:"rows_deleted"`
	LastError      types.String `tfsdk:"last_error"`
	Scope          []string     `tfsdk:"scope"`
	Conflicts      *int64       `tfsdk:"conflicts"`
}

func (d *statusDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_status"
}

func text(description string) schema.Attribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: description}
}

func count(description string) schema.Attribute {
	return schema.Int64Attribute{Computed: true, MarkdownDescription: description}
}

func seconds(description string) schema.Attribute {
	return schema.Float64Attribute{Computed: true, MarkdownDescription: description}
}

func (d *statusDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A policy's health and lag. Lag is the age of the newest source snapshot that the target has been brought to, " +
			"so it grows between syncs even if the source is idle.",
		Attributes: map[string]schema.Attribute{
			"policy":             schema.StringAttribute{Required: true, Validators: policyID.validators(), MarkdownDescription: policyDescription},
			"healthy":            schema.BoolAttribute{Computed: true, MarkdownDescription: "True if no table is loading, has failed or is past `max_lag`. False, with a warning, if the target cannot be reached."},
			"lag_seconds":        seconds("The greatest lag of any loaded table. Null if there is none."),
			"last_sync_at":       text("The time of that table's snapshot, in RFC 3339."),
			"next_sync_at":       text("When the schedule is next due, in RFC 3339. Null if it is `manual` or `continuous`, or the policy is paused."),
			"worker_alive":       schema.BoolAttribute{Computed: true, MarkdownDescription: "True if a worker that serves the policy is connected."},
			"retained_wal_bytes": count("The WAL that the policy's slot keeps on the source. Null without `cdc`."),
			"tables": schema.MapNestedAttribute{
				Computed: true, MarkdownDescription: "By target table, such as `public.orders`.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"state":           text("One of " + choices(engine.States) + "."),
					"method":          text("The method in use."),
					"method_reason":   text("Why `auto` chose it."),
					"lag_seconds":     seconds("Null until the table is loaded."),
					"last_sync_at":    text("The time of its snapshot, in RFC 3339."),
					"pending_changes": count("Keys waiting in the queue. Null for methods other than `trigger`, and when the number is not known."),
					"rows_loaded":     count("Rows that first loads have copied."),
					"rows_inserted":   count("Rows that syncs have inserted."),
					"rows_updated":    count("Rows that syncs have updated."),
					"rows_deleted":    count("Rows that syncs have deleted."),
					"scope":           schema.ListAttribute{ElementType: types.StringType, Computed: true, MarkdownDescription: scopeAttribute.MarkdownDescription},
					"conflicts":       count("Its rows in the source's `replication.conflicts`. Null unless it is two-way."),
					"last_error":      text("Why the last attempt failed. Null if it did not."),
				}},
			},
		},
	}
}

func (d *statusDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var model statusModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &model)...); resp.Diagnostics.HasError() {
		return
	}
	var status engine.Status
	policy, err := d.provider.policy(ctx, model.Policy)
	if err == nil {
		status, err = d.provider.engine(ctx).Status(ctx, policy)
	}
	if !unknowable(&resp.Diagnostics, err) && failed(&resp.Diagnostics, "Cannot read the status", err) {
		return
	}
	model.Healthy, model.LagSeconds, model.LastSyncAt = types.BoolValue(status.Healthy), status.LagSeconds, timestamp(status.LastSyncAt)
	model.NextSyncAt, model.WorkerAlive = timestamp(status.NextSyncAt), types.BoolValue(status.WorkerAlive)
	model.RetainedWAL, model.Tables = status.RetainedWAL, map[string]tableStatusModel{}
	for name, t := range status.Tables {
		model.Tables[name] = tableStatusModel{
			State: string(t.State), Method: string(t.Method), MethodReason: optional(t.MethodReason),
			LagSeconds: t.LagSeconds, LastSyncAt: timestamp(t.LastSyncAt), PendingChanges: t.PendingChanges,
			RowsLoaded: t.RowsLoaded, RowsInserted: t.Inserted, RowsUpdated: t.Updated, RowsDeleted: t.Deleted,
			LastError: optional(t.LastError), Scope: t.Scope, Conflicts: t.Conflicts,
		}
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
}

func timestamp(t *time.Time) *string {
	if t == nil {
		return nil
	}
	return new(t.UTC().Format(time.RFC3339))
}
