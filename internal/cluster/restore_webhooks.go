package cluster

import (
	"context"

	"slipway/internal/kube"
)

// despiteWebhooks lets a restore go on without a write that one of the backup's own webhooks blocks.
// Such a webhook may never answer, and restoring again would only bring it back.
func (p *planner) despiteWebhooks(subject string, work func(context.Context, api) error) func(context.Context, api) error {
	return func(ctx context.Context, client api) error {
		err := work(ctx, client)
		if !p.stage.restores || !kube.WebhookDown(err) {
			return err
		}
		p.options.Log.Warn("the restore goes on without updating "+subject+"; repair or delete the webhook, then run slipway apply", "cause", headline(err))
		return nil
	}
}
