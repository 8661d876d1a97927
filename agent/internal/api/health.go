package api

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

// verdict is the answer of a health check. It has failed if it has a reason.
type verdict map[string]any

func failed(format string, args ...any) verdict {
	return verdict{"reason": fmt.Sprintf(format, args...)}
}

func (v verdict) with(name string, value any) verdict {
	v[name] = value
	return v
}

// checkup is a health check of the node that is asked.
type checkup struct {
	*http.Request
	cluster Cluster
	status  control.Status
}

func addHealthRoutes(t gate.Table, cluster Cluster) {
	const checks = "/api/health/checks/"
	for path, check := range map[string]func(checkup) (verdict, error){
		checks + "alarms":                                 func(c checkup) (verdict, error) { return alarms(c.status.Nodes...), nil },
		checks + "local-alarms":                           func(c checkup) (verdict, error) { return alarms(c.self()), nil },
		checks + "certificate-expiration/{within}/{unit}": checkup.certificate,
		checks + "port-listener/{port}":                   checkup.port,
		checks + "protocol-listener/{protocol}":           checkup.protocol,
		checks + "virtual-hosts":                          checkup.served,
		checks + "node-is-mirror-sync-critical":           checkup.dispensable,
		checks + "node-is-quorum-critical":                checkup.dispensable,
		checks + "is-in-service":                          checkup.accepting,
		checks + "ready-to-serve-clients":                 checkup.accepting,
		"/api/healthchecks/node":                          checkup.node,
		"/api/healthchecks/node/{node}":                   checkup.node,
	} {
		t.Read(path, gate.Management, func(w http.ResponseWriter, r *http.Request) {
			switch found, err := check(checkup{r, cluster, cluster.Status()}); {
			case err != nil:
				gate.Answer(w, nil, err)
			case found["reason"] != nil:
				gate.Respond(w, http.StatusServiceUnavailable, found.with("status", "failed"))
			default:
				gate.Respond(w, http.StatusOK, found.with("status", "ok"))
			}
		})
	}
}

func (c checkup) self() control.NodeStatus {
	node, _ := findNode(c.status, c.status.Node) // a node that is forgotten has no row
	return node
}

func alarms(nodes ...control.NodeStatus) verdict {
	var raised []map[string]string
	for _, node := range nodes {
		for _, resource := range node.Alarms {
			raised = append(raised, map[string]string{"node": node.Name, "resource": resource})
		}
	}
	if raised == nil {
		return verdict{}
	}
	return failed("There are alarms in effect").with("alarms", raised)
}

func (c checkup) certificate() (verdict, error) {
	within, err := strconv.ParseUint(gate.Name(c.Request, "within"), 10, 16)
	days := map[string]int{"days": 1, "weeks": 7, "months": 30, "years": 365}[gate.Name(c.Request, "unit")]
	if err != nil || days == 0 {
		return nil, admin.ErrInvalid.Errorf("name a number, and then days, weeks, months or years")
	}
	held := c.self().Certificate
	if held == nil || held.Expires.After(time.Now().AddDate(0, 0, int(within)*days)) {
		return verdict{}, nil
	}
	return failed("Certificates expiring").with("expired", []map[string]any{{"node": c.status.Node, "certificate_expires_on": []time.Time{held.Expires}}}), nil
}

func (c checkup) port() (verdict, error) {
	port, err := strconv.ParseUint(gate.Name(c.Request, "port"), 10, 16)
	if err != nil {
		return nil, admin.ErrInvalid.Errorf("the port must be a number up to 65535")
	}
	return listening(c.cluster, "port", int(port), func(l Listener) int { return l.Port }), nil
}

var protocolAliases = map[string]string{"amqp091": "amqp", "amqp0-9-1": "amqp", "amqps": "amqp/ssl", "management": "http"}

func (c checkup) protocol() (verdict, error) {
	name := strings.ToLower(gate.Name(c.Request, "protocol"))
	return listening(c.cluster, "protocol", cmp.Or(protocolAliases[name], name), func(l Listener) string { return l.Protocol }), nil
}

func listening[T comparable](cluster Cluster, what string, wanted T, of func(Listener) T) verdict {
	var open []T
	for _, listener := range cluster.Listeners() {
		open = append(open, of(listener))
	}
	if slices.Contains(open, wanted) {
		return verdict{what: wanted}
	}
	return failed("No active listener").with("missing", wanted).with(what+"s", open)
}

// served holds for all virtual hosts or for none.
func (c checkup) served() (verdict, error) {
	inSync := 0
	for _, node := range c.status.Nodes {
		if node.InSync && node.Role != control.RoleUnreachable {
			inSync++
		}
	}
	switch {
	case c.status.Active == "":
		return failed("no node is active"), nil
	case inSync < c.status.MinCopies && c.status.Active == c.status.Node: // others may just not hear them
		return failed("too few copies are in sync to confirm"), nil
	}
	return verdict{}, nil
}

// dispensable is agentctl safe_to_stop. As in RabbitMQ, a lone node passes.
func (c checkup) dispensable() (verdict, error) {
	if len(c.status.Nodes) == 1 {
		return verdict{}, nil
	}
	switch check, err := c.cluster.CheckStop(c.Context()); {
	case err != nil || check.Safe:
		return verdict{}, err
	case gate.CallerOf(c.Context()).Is(gate.Monitoring): // the hazards may name any queue
		return failed("%s", strings.Join(check.Hazards, "; ")), nil
	}
	return failed("the cluster would not carry on without this node"), nil
}

func (c checkup) accepting() (verdict, error) {
	if !c.self().AcceptsClients {
		return failed("this node accepts no AMQP clients"), nil
	}
	return verdict{}, nil
}

func (c checkup) node() (verdict, error) {
	node, err := findNode(c.status, cmp.Or(gate.Name(c.Request, "node"), c.status.Node))
	if err != nil {
		return nil, err
	}
	if !slices.Contains([]control.Role{control.RoleActive, control.RolePassive, control.RoleWitness}, node.Role) {
		return failed("%s is %s", node.Name, node.Role), nil
	}
	if found := alarms(node); len(found) > 0 {
		return found, nil
	}
	return c.served()
}
