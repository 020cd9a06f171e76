package provider

import (
	"cmp"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

var (
	tableID      = syntaxOf(spec.ParseTableID)
	tableName    = syntaxOf(pg.ParseName)
	columnName   = syntaxOf(pg.ParseIdent)
	method       = syntaxOf(spec.ParseMethod)
	mode         = syntaxOf(spec.ParseMode)
	initialSync  = syntaxOf(spec.ParseInitialSync)
	recheck      = syntaxOf(spec.ParseRecheck)
	verbatim     = syntaxOf(func(text string) (string, error) { return text, nil })
	expression   = syntaxOf(spec.ParseSQL)
	condition    = syntaxOf(spec.ParseCondition)
	duration     = syntaxOf(spec.ParseDuration)
	schemaChange = syntaxOf(spec.ParseSchemaChange)
	existingRows = syntaxOf(spec.ParseExistingRows)
	conflict     = syntaxOf(spec.ParseConflict)
	renames      = mapSyntax{columnName, columnName, pg.Spell, pg.Spell}
	masks        = mapSyntax{columnName, expression, pg.Spell, asIs}
)

type tableModel struct {
	ID                  types.String   `tfsdk:"id"`
	Policy              types.String   `tfsdk:"policy"`
	SourceTable         types.String   `tfsdk:"source_table"`
	TargetTable         types.String   `tfsdk:"target_table"`
	Method              types.String   `tfsdk:"method"`
	Mode                types.String   `tfsdk:"mode"`
	KeyColumns          types.List     `tfsdk:"key_columns"`
	Cursor              types.String   `tfsdk:"cursor"`
	InstallWatermark    types.Bool     `tfsdk:"install_watermark"`
	Recheck             types.String   `tfsdk:"recheck"`
	Parallelism         types.Int64    `tfsdk:"parallelism"`
	PartitionColumn     types.String   `tfsdk:"partition_column"`
	InitialSync         types.String   `tfsdk:"initial_sync"`
	Paused              types.Bool     `tfsdk:"paused"`
	Where               types.String   `tfsdk:"where"`
	Columns             types.List     `tfsdk:"columns"`
	ExcludeColumns      types.List     `tfsdk:"exclude_columns"`
	RenameColumns       types.Map      `tfsdk:"rename_columns"`
	Masks               types.Map      `tfsdk:"masks"`
	OnSchemaChange      types.String   `tfsdk:"on_schema_change"`
	UpdateColumns       types.List     `tfsdk:"update_columns"`
	PreserveColumns     types.List     `tfsdk:"preserve_columns"`
	UpdateWhere         types.String   `tfsdk:"update_where"`
	TrackColumns        types.List     `tfsdk:"track_columns"`
	Retention           types.String   `tfsdk:"retention"`
	ExistingRows        types.String   `tfsdk:"existing_rows"`
	CopyIndexes         types.Bool     `tfsdk:"copy_indexes"`
	TwoWay              types.Bool     `tfsdk:"two_way"`
	Conflict            types.String   `tfsdk:"conflict"`
	DropTargetOnDestroy types.Bool     `tfsdk:"drop_target_on_destroy"`
	Timeouts            *timeoutsModel `tfsdk:"timeouts"`
	Scope               types.List     `tfsdk:"scope"`
	EffectiveMethod     types.String   `tfsdk:"effective_method"`
	Drift               types.List     `tfsdk:"drift"`
}

// spec reads a configuration as well as a plan, so it supplies the defaults that a configuration lacks.
func (m *tableModel) spec() spec.Table {
	return spec.Table{
		Source:              tableName.value(m.SourceTable),
		Target:              cmp.Or(tableName.value(m.TargetTable), tableName.value(m.SourceTable)),
		Method:              cmp.Or(method.value(m.Method), spec.Auto),
		Mode:                cmp.Or(mode.value(m.Mode), spec.Mirror),
		KeyColumns:          columnName.values(m.KeyColumns),
		Cursor:              expression.value(m.Cursor),
		InstallWatermark:    m.InstallWatermark.ValueBool(),
		Recheck:             recheck.value(m.Recheck),
		Parallelism:         int(m.Parallelism.ValueInt64()),
		PartitionColumn:     columnName.value(m.PartitionColumn),
		InitialSync:         cmp.Or(initialSync.value(m.InitialSync), spec.Wait),
		Paused:              m.Paused.ValueBool(),
		DropTargetOnDestroy: m.DropTargetOnDestroy.ValueBool(),
		Shaping: spec.Shaping{
			Where:          condition.value(m.Where),
			Columns:        columnName.values(m.Columns),
			ExcludeColumns: columnName.values(m.ExcludeColumns),
			RenameColumns:  renames.value(m.RenameColumns),
			Masks:          masks.value(m.Masks),
			OnSchemaChange: schemaChange.value(m.OnSchemaChange),
		},
		Writing: spec.Writing{
			UpdateColumns:   columnName.values(m.UpdateColumns),
			PreserveColumns: columnName.values(m.PreserveColumns),
			UpdateWhere:     condition.value(m.UpdateWhere),
			TrackColumns:    columnName.values(m.TrackColumns),
			Retention:       duration.value(m.Retention),
			ExistingRows:    existingRows.value(m.ExistingRows),
			CopyIndexes:     m.CopyIndexes.ValueBool(),
			TwoWay:          m.TwoWay.ValueBool(),
			Conflict:        conflict.value(m.Conflict),
		},
	}
}

func (m *tableModel) set(policy spec.PolicyID, t spec.Table) {
	m.ID = types.StringValue(spec.TableID{Policy: policy, Target: t.Target}.String())
	m.Policy = policyID.keep(m.Policy, policy, policy.String())
	m.SourceTable = tableName.keep(m.SourceTable, t.Source, t.Source.String())
	m.TargetTable = tableName.keep(m.TargetTable, t.Target, t.Target.String())
	m.Method = method.keep(m.Method, t.Method, string(t.Method))
	m.Mode = mode.keep(m.Mode, t.Mode, string(t.Mode))
	m.KeyColumns = columnName.keepAll(m.KeyColumns, t.KeyColumns, pg.Spell)
	m.Cursor = expression.keep(m.Cursor, t.Cursor, t.Cursor)
	m.InstallWatermark = types.BoolValue(t.InstallWatermark)
	m.Recheck = recheck.keep(m.Recheck, t.Recheck, string(t.Recheck))
	m.InitialSync = initialSync.keep(m.InitialSync, t.InitialSync, string(t.InitialSync))
	m.Paused, m.DropTargetOnDestroy = types.BoolValue(t.Paused), types.BoolValue(t.DropTargetOnDestroy)
	m.Parallelism = types.Int64Null()
	if t.Parallelism != 0 {
		m.Parallelism = types.Int64Value(int64(t.Parallelism))
	}
	m.PartitionColumn = columnName.keep(m.PartitionColumn, t.PartitionColumn, pg.Spell(t.PartitionColumn))

	m.Where = condition.keep(m.Where, t.Where, t.Where)
	m.Columns = columnName.keepAll(m.Columns, t.Columns, pg.Spell)
	m.ExcludeColumns = columnName.keepAll(m.ExcludeColumns, t.ExcludeColumns, pg.Spell)
	m.RenameColumns = renames.keep(m.RenameColumns, t.RenameColumns)
	m.Masks = masks.keep(m.Masks, t.Masks)
	m.OnSchemaChange = schemaChange.keep(m.OnSchemaChange, t.OnSchemaChange, string(t.OnSchemaChange))

	m.UpdateColumns = columnName.keepAll(m.UpdateColumns, t.UpdateColumns, pg.Spell)
	m.PreserveColumns = columnName.keepAll(m.PreserveColumns, t.PreserveColumns, pg.Spell)
	m.UpdateWhere = condition.keep(m.UpdateWhere, t.UpdateWhere, t.UpdateWhere)
	m.TrackColumns = columnName.keepAll(m.TrackColumns, t.TrackColumns, pg.Spell)
	m.Retention = duration.keep(m.Retention, t.Retention, spec.FormatDuration(t.Retention))
	m.ExistingRows = existingRows.keep(m.ExistingRows, t.ExistingRows, string(t.ExistingRows))
	m.CopyIndexes, m.TwoWay = types.BoolValue(t.CopyIndexes), types.BoolValue(t.TwoWay)
	m.Conflict = conflict.keep(m.Conflict, t.Conflict, string(t.Conflict))
}

var noDrift = stringList(nil, asIs)
