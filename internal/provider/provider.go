// Package provider turns HCL into spec and errors into diagnostics. It alone imports Terraform.
package provider

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-replication/internal/catalog"
	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/progress"
	"terraform-provider-replication/internal/spec"
)

// Serve runs the plugin until Terraform ends it.
func Serve(ctx context.Context, version string) error {
	// Unless told otherwise the framework traces every attribute for Terraform to discard, which doubles a plan's time.
	if !slices.ContainsFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TF_LOG") }) {
		if err := os.Setenv("TF_LOG_SDK", "off"); err != nil {
			return err
		}
	}
	return providerserver.Serve(ctx, func() provider.Provider { return New(version) }, providerserver.ServeOpts{Address: spec.ProviderAddress})
}

// Provider is the provider. Its resources and data sources reach the runtime through it.
type Provider struct {
	version string
	// databases is nil while the configuration is unknown, which it can be at plan.
	databases *pg.Databases
	// began is when Terraform configured it.
	began time.Time
	session
}

// New returns a provider that is not yet configured.
func New(version string) *Provider {
	p := &Provider{version: version}
	p.reset()
	return p
}

type providerModel struct {
	Databases map[string]databaseModel `tfsdk:"databases"`
}

type databaseModel struct {
	URL      types.String `tfsdk:"url"`
	Password types.String `tfsdk:"password"`
}

// Metadata implements provider.Provider.
func (p *Provider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "replication", p.version
}

// Schema implements provider.Provider.
func (p *Provider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Replicates PostgreSQL tables.",
		Attributes: map[string]schema.Attribute{
			"databases": schema.MapNestedAttribute{
				Optional: true,
				MarkdownDescription: "The databases that policies name. The environment variable `REPLICATION_DATABASE_<NAME>` defines one too, " +
					"and is the only way for the commands. Case, and `-` or `_`, make no difference in a name.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"url": schema.StringAttribute{
						Optional: true, Sensitive: true,
						MarkdownDescription: "A libpq URL or keyword string. `PG*` variables and the password file fill in what it leaves out. " +
							"`pool_max_conns` in it caps the process's connections to the database (10 by default, at least 3). Defaults to `REPLICATION_DATABASE_<NAME>`.",
					},
					"password": schema.StringAttribute{
						Optional: true, Sensitive: true,
						MarkdownDescription: "Overrides the URL's password, and needs no percent-encoding. Pass an ephemeral variable to keep it out of saved plans.",
					},
				}},
			},
		},
	}
}

// Configure implements provider.Provider. It connects to nothing.
func (p *Provider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	p.Close()
	p.began = time.Now()
	p.reset()
	if !req.Config.Raw.IsFullyKnown() {
		return
	}
	var model providerModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &model)...)
	configs := map[string]pg.Config{}
	for key, database := range model.Databases {
		name, err := spec.ParseDatabaseName(key)
		if _, taken := configs[name]; taken && err == nil {
			err = fmt.Errorf("two keys name database %q. Remove one", name)
		}
		if err != nil {
			resp.Diagnostics.AddAttributeError(path.Root("databases"), "Invalid database name", pg.Lines(err))
		}
		configs[name] = pg.Config{URL: database.URL.ValueString(), Password: database.Password.ValueString()}
	}
	p.databases = pg.NewDatabases(configs)
	p.databases.Impatient = true
}

// Close ends the provider's connections.
func (p *Provider) Close() {
	if p.databases != nil {
		p.databases.Close()
		p.databases = nil
	}
}

// Resources implements provider.Provider.
func (p *Provider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return &policyResource{p} },
		func() resource.Resource { return &tableResource{p} },
		func() resource.Resource { return &schemaResource{p} },
	}
}

// DataSources implements provider.Provider.
func (p *Provider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return &statusDataSource{p} },
		func() datasource.DataSource { return &runsDataSource{p} },
		func() datasource.DataSource { return &sourceTablesDataSource{p} },
	}
}

// ListResources implements provider.ProviderWithListResources.
func (p *Provider) ListResources(context.Context) []func() list.ListResource {
	return []func() list.ListResource{
		func() list.ListResource { return &policyResource{p} },
		func() list.ListResource { return &tableResource{p} },
		func() list.ListResource { return &schemaResource{p} },
	}
}

// Actions implements provider.ProviderWithActions.
func (p *Provider) Actions(context.Context) []func() action.Action {
	return []func() action.Action{
		func() action.Action { return &syncAction{p} },
		func() action.Action { return &verifyAction{p} },
	}
}

func (p *Provider) engine(ctx context.Context) engine.Engine {
	return engine.Engine{Databases: p.databases, Progress: progress.Lines(5*time.Second, func(line string) { tflog.Info(ctx, pg.Printable(line)) })}
}

var errUnknownDatabases = errors.New("the provider's databases are not known until apply. Make the data source depend on the resource that they come from")

// policy finds the policy that an attribute names.
func (p *Provider) policy(ctx context.Context, id types.String) (catalog.Policy, error) {
	if p.databases == nil {
		return catalog.Policy{}, errUnknownDatabases
	}
	return install.Find(ctx, p.databases, policyID.value(id))
}

// failed adds err, if there is one, and reports whether diags holds any error.
func failed(diags *diag.Diagnostics, summary string, err error) bool {
	if err != nil {
		diags.AddError(summary, pg.Lines(err))
	}
	return diags.HasError()
}
