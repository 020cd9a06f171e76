package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/spec"
)

func (r *tableResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "One replicated table. Creating it installs the capture of changes, creates or checks the target table and loads it. " +
			"Destroying it removes what was put on the source, and keeps the target table and its rows.",
		Blocks: timeoutsBlock(),
		Attributes: map[string]schema.Attribute{
			"id": schema.StringAttribute{
				Computed:            true,
				MarkdownDescription: "`<policy id>/<target table>`.",
			},
			"policy": schema.StringAttribute{
				Required: true, Validators: policyID.validators(),
				MarkdownDescription: policyDescription + " Moving to another policy of the same target is an update in place, which keeps the rows and their history.",
			},
			"source_table": schema.StringAttribute{
				Required: true, Validators: tableName.validators(), PlanModifiers: tableName.replaces(),
				MarkdownDescription: "A table, partitioned table or view, in SQL spelling: `orders`, `Sales.Orders` (which folds to lower case) or " +
					"`\"Sales\".\"Order Lines\"`. Without a schema it is in `public`. Tables that inherit from it are left out.",
			},
			"target_table": schema.StringAttribute{
				Optional: true, Computed: true, Validators: tableName.validators(),
				MarkdownDescription: "The table to write. If it has rows that the provider did not write, see `existing_rows`. Defaults to the source's name.",
			},
			"method": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(string(spec.Auto)), Validators: method.validators(),
				MarkdownDescription: "How changes are found: " + choices(spec.Methods) + ". Changing it reloads nothing. Defaults to `auto`. " +
					"See [Choosing a method](../guides/methods.md).",
			},
			"mode": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(string(spec.Mirror)), Validators: mode.validators(),
				MarkdownDescription: "How changes are written: " + choices(spec.Modes) + ". Defaults to `mirror`, which makes the target equal to the source. " +
					"See [Write modes](../guides/modes.md).",
			},
			"key_columns": schema.ListAttribute{
				ElementType: types.StringType, Optional: true,
				Validators: columnName.listValidators(),
				MarkdownDescription: "The columns that identify a row, in SQL spelling. They must be unique together and never NULL. " +
					"Defaults to the primary key, else a unique index on `NOT NULL` columns.",
			},
			"cursor": schema.StringAttribute{
				Optional: true, Validators: expression.validators(),
				MarkdownDescription: "For `modified_at`, `add_date` and `auto_increment`: a column or **SQL** expression that gives a timestamp, date or integer. " +
					"Leave columns unqualified, and name the schema of any function that is not built in.",
			},
			"install_watermark": schema.BoolAttribute{
				Optional: true, Computed: true, Default: booldefault.StaticBool(false),
				MarkdownDescription: "For `modified_at`: adds the `cursor` column to the source table, with a trigger and an index that maintain it. " +
					"Destroy drops what was added. Defaults to `false`.",
			},
			"recheck": schema.StringAttribute{
				Optional: true, Validators: recheck.validators(),
				MarkdownDescription: "How often scheduled runs of a cursor method also look for deletes, and for edits that left the cursor alone: a duration, `always`, `auto`, or `never` in a mode that ignores deletes. " +
					"`auto`, the default, spends about 2% of the time on it, and rechecks at least daily. An explicit sync always rechecks.",
			},
			"parallelism": schema.Int64Attribute{
				Optional: true, Validators: []validator.Int64{int64validator.Between(1, spec.MaxParallelism)},
				MarkdownDescription: "The most connections that read the table in a load or comparison, within the database's `pool_max_conns`. " +
					"Defaults to up to 4, by the table's size.",
			},
			"partition_column": schema.StringAttribute{
				Optional: true, Validators: columnName.validators(),
				MarkdownDescription: "An integer, date or time column by whose ranges a load or comparison is split. A view needs one to be read in parallel; " +
					"a table is split by its pages without one.",
			},
			"initial_sync": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(string(spec.Wait)), Validators: initialSync.validators(),
				MarkdownDescription: "`wait`, the default, loads the table during the apply. `background` leaves that to the workers, which share its chunks.",
			},
			"paused": schema.BoolAttribute{
				Optional: true, Computed: true, Default: booldefault.StaticBool(false),
				MarkdownDescription: "Leaves the table out of syncs, after its first load. It catches up when resumed. Defaults to `false`.",
			},
			"where": schema.StringAttribute{
				Optional: true, Validators: condition.validators(),
				MarkdownDescription: "A **SQL** condition on the source's rows. A row that stops meeting it counts as deleted. See [Shaping](../guides/shaping.md).",
			},
			"columns": schema.ListAttribute{
				ElementType: types.StringType, Optional: true, Validators: columnName.listValidators(),
				MarkdownDescription: "Only these columns, which must include the key. Defaults to all.",
			},
			"exclude_columns": columnList("Columns to leave out."),
			"rename_columns": schema.MapAttribute{
				ElementType: types.StringType, Optional: true, Validators: renames.validators(),
				MarkdownDescription: "Names on the target, by name on the source. Other attributes use the source's names, except `update_where`.",
			},
			"masks": schema.MapAttribute{
				ElementType: types.StringType, Optional: true, Validators: masks.validators(),
				MarkdownDescription: "**SQL** expressions by column, run on the source in place of its value. A key column cannot be masked.",
			},
			"on_schema_change": schema.StringAttribute{
				Optional: true, Validators: schemaChange.validators(),
				MarkdownDescription: "`follow`, the default, carries added, renamed and widened columns and new enum labels to the target with no apply. " +
					"`stop` holds the table until one.",
			},
			"update_columns":   columnList("For `mirror`, `upsert` and `soft_delete`: the only columns that an update overwrites."),
			"preserve_columns": columnList("For the same modes: the columns that an update leaves alone."),
			"update_where": schema.StringAttribute{
				Optional: true, Validators: condition.validators(),
				MarkdownDescription: "For the same modes: a **SQL** condition, run on the target, that an update must meet. " +
					"The rows are `source` and `target`, as in `source.changed_at > target.changed_at`.",
			},
			"track_columns": columnList("For `history`: the columns whose change opens a version. Others are updated in the open one. Defaults to all."),
			"retention": schema.StringAttribute{
				Optional: true, Validators: duration.validators(),
				MarkdownDescription: "For `history` and `snapshot`: how long closed versions and old snapshots stay, such as `90d`. Defaults to for ever.",
			},
			"existing_rows": schema.StringAttribute{
				Optional: true, Validators: existingRows.validators(),
				MarkdownDescription: "For a target table with rows that the provider did not write. `refuse`, the default, fails. " +
					"`reconcile` makes it equal to the source once, **removing rows that the source lacks**. `keep` leaves those, in a mode that removes none.",
			},
			"copy_indexes": schema.BoolAttribute{
				Optional: true, Computed: true, Default: booldefault.StaticBool(false),
				MarkdownDescription: "Keeps copies of the source's indexes on the replicated columns. Defaults to `false`.",
			},
			"effective_method": schema.StringAttribute{
				Computed:            true,
				MarkdownDescription: "The method in use, which is what `auto` chose.",
			},
			"two_way": schema.BoolAttribute{
				Optional: true, Computed: true, Default: booldefault.StaticBool(false),
				MarkdownDescription: "**Sends the target's inserts, updates and deletes back to the source.** It needs mode `mirror` with all columns. See [Sites](../guides/sites.md). Defaults to `false`.",
			},
			"conflict": schema.StringAttribute{
				Optional: true, Validators: conflict.validators(),
				MarkdownDescription: "Whose version stays when both ends changed a row: `source_wins`, the default, or `target_wins`. The other is saved.",
			},
			"drop_target_on_destroy": schema.BoolAttribute{
				Optional: true, Computed: true, Default: booldefault.StaticBool(false),
				MarkdownDescription: "**Drops the target table**, with any history, when the resource is destroyed or replaced. Defaults to `false`.",
			},
			"scope": scopeAttribute,
			"drift": driftAttribute,
		},
	}
}

func columnList(description string) schema.Attribute {
	return schema.ListAttribute{ElementType: types.StringType, Optional: true, Validators: columnName.emptyListValidators(), MarkdownDescription: description}
}
