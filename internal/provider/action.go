package provider

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-replication/internal/engine"
	"terraform-provider-replication/internal/pg"
	"terraform-provider-replication/internal/progress"
)

// The attributes that both actions have.
var (
	actionPolicy = schema.StringAttribute{Required: true, Validators: policyID.validators(), MarkdownDescription: policyDescription}
	actionTables = schema.ListAttribute{
		ElementType: types.StringType, Optional: true, Validators: tableName.listValidators(),
		MarkdownDescription: "Only these tables, by their names on the target. Defaults to all.",
	}
	someValues = []validator.List{listvalidator.SizeAtLeast(1), listvalidator.NoNullValues()}
)

// actionEngine returns an engine whose progress reaches Terraform's output, and a way to add a line to that.
func (p *Provider) actionEngine(ctx context.Context, resp *action.InvokeResponse) (engine.Engine, func(line string)) {
	say := func(line string) {
		// After a cancellation no one receives, and SendProgress would block for ever.
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			resp.SendProgress(action.InvokeProgressEvent{Message: pg.Printable(line)})
		}()
		select {
		case <-sent:
		case <-ctx.Done():
		}
	}
	return engine.Engine{Databases: p.databases, Progress: progress.Lines(2*time.Second, say)}, say
}
