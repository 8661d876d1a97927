package api

import (
	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

func addMirroringRoutes(t routes) {
	t.read(control.ModeRoute, gate.Monitoring, func(r request) (any, error) { return r.mirroring.Mode(r.ctx) })
	t.change("PUT "+control.ModeRoute, gate.Administrator, gate.Audited("set mode", "mode", "dry_run"), withBody(func(r request, body control.ModeRequest) (any, error) {
		return r.mirroring.SetMode(r.ctx, body.Mode, body.DryRun)
	}))
	t.change("POST "+control.MoveRoute, gate.Administrator, gate.Audited("move queue", "vhost", "queue", "node", "force"), withBody(func(r request, body control.MoveRequest) (any, error) {
		return nil, r.mirroring.MoveQueue(r.ctx, body.Vhost, body.Queue, control.NodeName(body.Node), body.Force)
	}))
	t.change("POST "+control.RebalanceRoute, gate.Administrator, gate.Audited("rebalance", "vhost", "dry_run"), withBody(func(r request, body control.RebalanceRequest) (any, error) {
		return r.mirroring.Rebalance(r.ctx, body.Vhost, body.DryRun)
	}))

	t.change("POST /api/rebalance/queues", gate.Administrator, gate.Audited("rebalance"), withBody(func(r request, _ struct{}) (any, error) {
		_, err := r.mirroring.Rebalance(r.ctx, "", false)
		return nil, err
	}))
	t.change("POST /api/queues/{vhost}/{name}/actions", gate.Administrator, gate.Audited("sync queue", "action"), func(r request) (any, error) {
		var body control.QueueAction
		if err := Decode(r.Request, &body); err != nil {
			return nil, err
		}
		switch body.Action {
		case control.ActionSync:
			return nil, r.mirroring.SyncQueue(r.ctx, r.vhost(), r.name("name"))
		case control.ActionCancelSync:
			return nil, r.mirroring.CancelSyncQueue(r.ctx, r.vhost(), r.name("name"))
		}
		return nil, admin.ErrInvalid.Errorf("there is no action %.40q: use %s or %s", body.Action, control.ActionSync, control.ActionCancelSync)
	})
}
