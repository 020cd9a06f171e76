package provider

import (
	"cmp"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/spec"
)

var (
	policyID     = syntaxOf(spec.ParsePolicyID)
	policyName   = syntaxOf(spec.ParsePolicyName)
	databaseName = syntaxOf(spec.ParseDatabaseName)
	schedule     = syntaxOf(spec.ParseSchedule)
	timeZone     = syntaxOf(spec.ParseTimeZone)
	backlog      = syntaxOf(spec.ParseBacklog)
)

const policyDescription = "The `id` of a `replication_policy`."

type policyModel struct {
	ID               types.String `tfsdk:"id"`
	Name             types.String `tfsdk:"name"`
	Source           types.String `tfsdk:"source"`
	Target           types.String `tfsdk:"target"`
	Schedule         types.String `tfsdk:"schedule"`
	TimeZone         types.String `tfsdk:"time_zone"`
	Priority         types.Int64  `tfsdk:"priority"`
	MaxBacklog       types.String `tfsdk:"max_backlog"`
	SourceGeneration types.Int64  `tfsdk:"source_generation"`
	Paused           types.Bool   `tfsdk:"paused"`
}

func (m *policyModel) spec() spec.Policy {
	return spec.Policy{
		Name:             policyName.value(m.Name),
		Source:           databaseName.value(m.Source),
		Target:           databaseName.value(m.Target),
		Schedule:         cmp.Or(schedule.value(m.Schedule), spec.DefaultSchedule),
		TimeZone:         cmp.Or(timeZone.value(m.TimeZone), spec.DefaultTimeZone),
		Priority:         m.Priority.ValueInt64(),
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
	m.Schedule = schedule.keep(m.Schedule, p.Schedule, string(p.Schedule))
	m.TimeZone = timeZone.keep(m.TimeZone, p.TimeZone, p.TimeZone)
	m.Priority = types.Int64Value(p.Priority)
	m.MaxBacklog = backlog.keep(m.MaxBacklog, p.MaxBacklog, spec.FormatBacklog(p.MaxBacklog))
	m.SourceGeneration = types.Int64Value(p.SourceGeneration)
	m.Paused = types.BoolValue(p.Paused)
}
