package control

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

const (
	// ModeRoute answers GET with an admin.ModeState. It takes a PUT of a ModeRequest, and answers with a list of admin.FewerCopies.
	ModeRoute = "/api/warren/mode"
	// MoveRoute takes a POST of a MoveRequest.
	MoveRoute = "/api/warren/move"
	// RebalanceRoute takes a POST of a RebalanceRequest, and answers with a list of admin.Move.
	RebalanceRoute = "/api/warren/rebalance"
)

// ModeRequest sets the mode.
type ModeRequest struct {
	Mode   admin.Mode `json:"mode"`
	DryRun bool       `json:"dry_run"`
}

// MoveRequest names a queue's next master.
type MoveRequest struct {
	Vhost string `json:"vhost"`
	Queue string `json:"queue"`
	Node  string `json:"node"`
	Force bool   `json:"force"`
}

// RebalanceRequest concerns one virtual host, or all if it names none.
type RebalanceRequest struct {
	Vhost  string `json:"vhost"`
	DryRun bool   `json:"dry_run"`
}

// QueueAction is the body of RabbitMQ's POST /api/queues/VHOST/NAME/actions.
type QueueAction struct {
	Action string `json:"action"`
}

// The actions on a queue.
const (
	ActionSync       = "sync"
	ActionCancelSync = "cancel_sync"
)

// Escape makes one segment of a route of a name. One such as ".." must not be taken for a step up.
func Escape(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

// NodeName reads RabbitMQ's rabbit@n1 as n1.
func NodeName(name string) string { return name[strings.LastIndexByte(name, '@')+1:] }

func queueRoute(vhost, name string) string {
	return "/api/queues/" + Escape(vhost) + "/" + Escape(name)
}

// Mirroring returns the active's operations, whichever node the client talks to.
func (c *Client) Mirroring() admin.Mirroring { return mirroring{c} }

type mirroring struct{ client *Client }

func (m mirroring) Mode(ctx context.Context) (state admin.ModeState, err error) {
	err = m.client.Call(ctx, http.MethodGet, ModeRoute, nil, &state)
	return state, err
}

func (m mirroring) SetMode(ctx context.Context, mode admin.Mode, dryRun bool) (fewer []admin.FewerCopies, err error) {
	err = m.client.Call(ctx, http.MethodPut, ModeRoute, ModeRequest{Mode: mode, DryRun: dryRun}, &fewer)
	return fewer, err
}

func (m mirroring) Queue(ctx context.Context, vhost, name string) (queue admin.Queue, err error) {
	err = m.client.Call(ctx, http.MethodGet, queueRoute(vhost, name), nil, &queue)
	return queue, err
}

func (m mirroring) MoveQueue(ctx context.Context, vhost, name, node string, force bool) error {
	return m.client.Call(ctx, http.MethodPost, MoveRoute, MoveRequest{Vhost: vhost, Queue: name, Node: node, Force: force}, nil)
}

func (m mirroring) Rebalance(ctx context.Context, vhost string, dryRun bool) (moves []admin.Move, err error) {
	err = m.client.Call(ctx, http.MethodPost, RebalanceRoute, RebalanceRequest{Vhost: vhost, DryRun: dryRun}, &moves)
	return moves, err
}

func (m mirroring) SyncQueue(ctx context.Context, vhost, name string) error {
	return m.client.Call(ctx, http.MethodPost, queueRoute(vhost, name)+"/actions", QueueAction{ActionSync}, nil)
}

func (m mirroring) CancelSyncQueue(ctx context.Context, vhost, name string) error {
	return m.client.Call(ctx, http.MethodPost, queueRoute(vhost, name)+"/actions", QueueAction{ActionCancelSync}, nil)
}
