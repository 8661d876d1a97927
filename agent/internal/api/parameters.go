package api

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/warrenmq/warren/agent/internal/gate"
	"github.com/warrenmq/warren/broker/admin"
)

// addParameterRoutes audits no value, since that may hold a password.
func addParameterRoutes(t routes) {
	for _, path := range []string{"/api/parameters", "/api/parameters/{component}", "/api/parameters/{component}/{vhost}"} {
		t.read(path, gate.Policymaker, func(r request) (any, error) { return r.parameters() })
	}
	const path = "/api/parameters/{component}/{vhost}/{name}"
	t.read(path, gate.Policymaker, getParameter)
	t.change("PUT "+path, gate.Policymaker, gate.Audited("set parameter"), creating(getParameter, func(r request) (any, error) {
		var body struct {
			Value   json.RawMessage `json:"value"`
			Creator string          `json:"creator"`
		}
		if err := cmp.Or(r.mayChangeParameter(), Decode(r.Request, &body)); err != nil {
			return nil, err
		}
		return nil, r.broker.SetParameter(r.ctx, admin.Parameter{Vhost: r.vhost(), Component: r.name("component"), Name: r.name("name"), Value: body.Value, Creator: r.creator(body.Creator)})
	}))
	t.change("DELETE "+path, gate.Policymaker, gate.Audited("clear parameter"), func(r request) (any, error) {
		if err := r.mayChangeParameter(); err != nil {
			return nil, err
		}
		return nil, r.broker.ClearParameter(r.ctx, r.vhost(), r.name("component"), r.name("name"))
	})

	t.read("/api/global-parameters", gate.Policymaker, func(r request) (any, error) { return r.globalParameters() })
	t.read("/api/global-parameters/{name}", gate.Policymaker, getGlobal)
	t.change("PUT /api/global-parameters/{name}", gate.Policymaker, gate.Audited("set global parameter"), creating(getGlobal, func(r request) (any, error) {
		value, err := r.value()
		if err = cmp.Or(r.mayChangeParameter(), err); err != nil {
			return nil, err
		}
		return nil, r.broker.SetGlobalParameter(r.ctx, admin.GlobalParameter{Name: r.name("name"), Value: value})
	}))
	t.change("DELETE /api/global-parameters/{name}", gate.Policymaker, gate.Audited("clear global parameter"), func(r request) (any, error) {
		if err := r.mayChangeParameter(); err != nil {
			return nil, err
		}
		return nil, r.broker.ClearGlobalParameter(r.ctx, r.name("name"))
	})

	t.read("/api/cluster-name", gate.Management, func(r request) (any, error) { return clusterName{r.clusterName()}, nil })
	t.change("PUT /api/cluster-name", gate.Administrator, gate.Audited("set cluster name", "name"), func(r request) (any, error) {
		var body clusterName
		if err := Decode(r.Request, &body); err != nil {
			return nil, err
		}
		value, _ := json.Marshal(body.Name) // which cannot fail
		return nil, r.broker.SetGlobalParameter(r.ctx, admin.GlobalParameter{Name: admin.ClusterNameParameter, Value: value})
	})
}

// mayChangeParameter keeps parameters from being a way round the routes that are an administrator's.
func (r request) mayChangeParameter() error {
	component, name := r.name("component"), r.name("name")
	reserved := component == admin.VhostLimitsComponent || component == "" && (name == admin.ClusterNameParameter || name == admin.BootImportParameter)
	if reserved && !r.caller.Is(gate.Administrator) {
		return r.caller.Deny("only an administrator may change %s", cmp.Or(component, name))
	}
	return nil
}

func (r request) value() (json.RawMessage, error) {
	var body struct {
		Value json.RawMessage `json:"value"`
	}
	err := Decode(r.Request, &body)
	return body.Value, err
}

func (r request) parameters() ([]admin.Parameter, error) {
	all, err := r.broker.Parameters(r.ctx, r.vhost())
	component := r.name("component")
	return slices.DeleteFunc(visible(r, all), func(p admin.Parameter) bool { return component != "" && p.Component != component }), err
}

func getParameter(r request) (any, error) {
	fetch := func(admin.Broker, context.Context, string) ([]admin.Parameter, error) { return r.parameters() }
	return one("parameter", fetch, func(p admin.Parameter) string { return p.Name })(r)
}

// globalParameters shows only an administrator the digests of files that hold passwords.
func (r request) globalParameters() ([]admin.GlobalParameter, error) {
	all, err := r.broker.GlobalParameters(r.ctx)
	return slices.DeleteFunc(all, func(p admin.GlobalParameter) bool {
		return p.Name == admin.BootImportParameter && !r.caller.Is(gate.Administrator)
	}), err
}

func getGlobal(r request) (any, error) {
	fetch := func(admin.Broker, context.Context, string) ([]admin.GlobalParameter, error) {
		return r.globalParameters()
	}
	return one("global parameter", fetch, func(p admin.GlobalParameter) string { return p.Name })(r)
}

type clusterName struct {
	Name string `json:"name"`
}
