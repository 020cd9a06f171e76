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
	directory    = syntaxOf(spec.ParseDirectory)
	role         = syntaxOf(spec.ParseRole)
	backlog      = syntaxOf(spec.ParseBacklog)
)

const policyDescription = "The `id` of a `replication_policy`."

type policyModel struct {
	ID               types.String `tfsdk:"id"`
	Name             types.String `tfsdk:"name"`
	Source           types.String `tfsdk:"source"`
	Target           types.String `tfsdk:"target"`
	Directory        types.String `tfsdk:"directory"`
	Schedule         types.String `tfsdk:"schedule"`
	TimeZone         types.String `tfsdk:"time_zone"`
	Priority         types.Int64  `tfsdk:"priority"`
	MaxBacklog       types.String `tfsdk:"max_backlog"`
	SourceGeneration types.Int64  `tfsdk:"source_generation"`
	Paused           types.Bool   `tfsdk:"paused"`
	MaxLag           types.String `tfsdk:"max_lag"`
	ReaderRoles      types.List   `tfsdk:"reader_roles"`
	ForceDestroy     types.Bool   `tfsdk:"force_destroy"`
	Drift            types.List   `tfsdk:"drift"`
	scopingModel
}

func (m *policyModel) spec() spec.Policy {
	p := spec.Policy{
		Name:             policyName.value(m.Name),
		Source:           databaseName.value(m.Source),
		Target:           databaseName.value(m.Target),
		Schedule:         cmp.Or(schedule.value(m.Schedule), spec.DefaultSchedule),
		TimeZone:         cmp.Or(timeZone.value(m.TimeZone), spec.DefaultTimeZone),
		Priority:         m.Priority.ValueInt64(),
		MaxBacklog:       backlog.value(m.MaxBacklog),
		SourceGeneration: m.SourceGeneration.ValueInt64(),
		Paused:           m.Paused.ValueBool(),
		MaxLag:           duration.value(m.MaxLag),
		ReaderRoles:      role.values(m.ReaderRoles),
		ForceDestroy:     m.ForceDestroy.ValueBool(),
		Scoping:          m.scoping(),
	}
	if p.Directory = directory.value(m.Directory); !m.Directory.IsNull() {
		p.Target = p.Source
	}
	return p
}

func (m *policyModel) set(p spec.Policy) {
	m.ID = types.StringValue(p.ID().String())
	m.Name = policyName.keep(m.Name, p.Name, p.Name)
	m.Source = databaseName.keep(m.Source, p.Source, p.Source)
	if m.Directory = directory.keep(m.Directory, p.Directory, p.Directory); p.Directory == "" {
		m.Target = databaseName.keep(m.Target, p.Target, p.Target)
	} else {
		m.Target = types.StringNull()
	}
	m.Schedule = schedule.keep(m.Schedule, p.Schedule, string(p.Schedule))
	m.TimeZone = timeZone.keep(m.TimeZone, p.TimeZone, p.TimeZone)
	m.Priority = types.Int64Value(p.Priority)
	m.MaxBacklog = backlog.keep(m.MaxBacklog, p.MaxBacklog, spec.FormatBacklog(p.MaxBacklog))
	m.SourceGeneration = types.Int64Value(p.SourceGeneration)
	m.Paused = types.BoolValue(p.Paused)
	m.MaxLag = duration.keep(m.MaxLag, p.MaxLag, spec.FormatDuration(p.MaxLag))
	m.ReaderRoles = role.keepAll(m.ReaderRoles, p.ReaderRoles, asIs)
	m.ForceDestroy, m.Drift = types.BoolValue(p.ForceDestroy), noDrift
	m.setScoping(p.Scoping)
}
