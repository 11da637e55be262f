package client

import (
	"context"
	"time"

	"github.com/berth-scheduler/berth/host/api"
)

var _ api.AgentService = (*Client)(nil)

// Join implements api.AgentService.
func (c *Client) Join(ctx context.Context, join api.Join) (api.Token, error) {
	return send[api.Token](ctx, c, post("/v1/agent/join", nil), join)
}

// Register implements api.AgentService.
func (c *Client) Register(ctx context.Context, registration api.Registration) error {
	_, err := send[nothing](ctx, c, post("/v1/agent/register", nil), registration)
	return err
}

// Heartbeat implements api.AgentService.
func (c *Client) Heartbeat(ctx context.Context, beat api.Heartbeat) (api.Orders, error) {
	req := post("/v1/agent/heartbeat", nil)
	req.held = time.Duration(beat.Wait)
	return send[api.Orders](ctx, c, req, beat)
}

// SendLog implements api.AgentService.
func (c *Client) SendLog(ctx context.Context, answer api.LogAnswer) error {
	_, err := send[nothing](ctx, c, post("/v1/agent/log", nil), answer)
	return err
}
