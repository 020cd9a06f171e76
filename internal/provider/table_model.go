package provider

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/spec"
)

var (
	tableID     = syntaxOf(spec.ParseTableID)
	tableName   = syntaxOf(pg.ParseName)
	columnName  = syntaxOf(pg.ParseIdent)
	method      = syntaxOf(spec.ParseMethod)
	mode        = syntaxOf(spec.ParseMode)
	initialSync = syntaxOf(spec.ParseInitialSync)
	recheck     = syntaxOf(spec.ParseRecheck)
	verbatim    = syntaxOf(func(text string) (string, error) { return text, nil })
	expression  = syntaxOf(func(text string) (string, error) {
		if text = strings.TrimSpace(text); text == "" {
			return "", errors.New("it is empty. Write a column or SQL expression, or remove the attribute")
		}
		return text, nil
	})
)

type tableModel struct {
	ID               types.String `tfsdk:"id"`
	Policy           types.String `tfsdk:"policy"`
	SourceTable      types.String `tfsdk:"source_table"`
	TargetTable      types.String `tfsdk:"target_table"`
	Method           types.String `tfsdk:"method"`
	Mode             types.String `tfsdk:"mode"`
	KeyColumns       types.List   `tfsdk:"key_columns"`
	Cursor           types.String `tfsdk:"cursor"`
	InstallWatermark types.Bool   `tfsdk:"install_watermark"`
	Recheck          types.String `tfsdk:"recheck"`
	Parallelism      types.Int64  `tfsdk:"parallelism"`
	PartitionColumn  types.String `tfsdk:"partition_column"`
	InitialSync      types.String `tfsdk:"initial_sync"`
	Paused           types.Bool   `tfsdk:"paused"`
	EffectiveMethod  types.String `tfsdk:"effective_method"`
	Drift            types.List   `tfsdk:"drift"`
}

// spec reads a configuration as well as a plan, so it supplies the defaults that a configuration lacks.
func (m *tableModel) spec() spec.Table {
	t := spec.Table{
		Source:           tableName.value(m.SourceTable),
		Target:           cmp.Or(tableName.value(m.TargetTable), tableName.value(m.SourceTable)),
		Method:           cmp.Or(method.value(m.Method), spec.Auto),
		Mode:             cmp.Or(mode.value(m.Mode), spec.Mirror),
		KeyColumns:       columnName.values(m.KeyColumns),
		Cursor:           expression.value(m.Cursor),
		InstallWatermark: m.InstallWatermark.ValueBool(),
		Recheck:          recheck.value(m.Recheck),
		Parallelism:      int(m.Parallelism.ValueInt64()),
		PartitionColumn:  columnName.value(m.PartitionColumn),
		InitialSync:      cmp.Or(initialSync.value(m.InitialSync), spec.Wait),
		Paused:           m.Paused.ValueBool(),
	}
	return t
}

func (m *tableModel) set(policy spec.PolicyID, t spec.Table) {
	if !slices.Equal(m.spec().KeyColumns, t.KeyColumns) {
		m.KeyColumns = types.ListNull(types.StringType)
		if len(t.KeyColumns) > 0 {
			m.KeyColumns = stringList(t.KeyColumns, pg.Spell)
		}
	}
	m.ID = types.StringValue(spec.TableID{Policy: policy, Target: t.Target}.String())
	m.Policy = policyID.keep(m.Policy, policy, policy.String())
	m.SourceTable = tableName.keep(m.SourceTable, t.Source, t.Source.String())
	m.TargetTable = tableName.keep(m.TargetTable, t.Target, t.Target.String())
	m.Method = method.keep(m.Method, t.Method, string(t.Method))
	m.Mode = mode.keep(m.Mode, t.Mode, string(t.Mode))
	m.Cursor = expression.keep(m.Cursor, t.Cursor, t.Cursor)
	m.InstallWatermark = types.BoolValue(t.InstallWatermark)
	m.Recheck = recheck.keep(m.Recheck, t.Recheck, string(t.Recheck))
	m.InitialSync = initialSync.keep(m.InitialSync, t.InitialSync, string(t.InitialSync))
	m.Paused = types.BoolValue(t.Paused)
	m.Parallelism = types.Int64Null()
	if t.Parallelism != 0 {
		m.Parallelism = types.Int64Value(int64(t.Parallelism))
	}
	if t.PartitionColumn == "" {
		m.PartitionColumn = types.StringNull()
	} else {
		m.PartitionColumn = columnName.keep(m.PartitionColumn, t.PartitionColumn, pg.Spell(t.PartitionColumn))
	}
}

func stringList(texts []string, spell func(string) string) types.List {
	elements := make([]attr.Value, len(texts))
	for i, text := range texts {
		elements[i] = types.StringValue(spell(text))
	}
	return types.ListValueMust(types.StringType, elements)
}

var noDrift = stringList(nil, nil)
