package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
	"github.com/warrenmq/warren/broker/internal/wan"
)

// These limit the runtime and global parameters together.
const maxParameters, maxParameterBytes = 10_000, 4 << 20

// parameterLoad is how many there are, and the bytes of their values.
type parameterLoad struct{ count, bytes int }

func (o operator) measureParameters() *parameterLoad {
	load := &parameterLoad{count: len(o.catalog.Parameters)}
	for _, value := range o.catalog.Parameters {
		load.bytes += len(value)
	}
	return load
}

// replace counts a new value in, if there is room. There always is for the record of the import at boot, which would otherwise be repeated.
func (l *parameterLoad) replace(name store.ParameterName, old, value string) error {
	next := parameterLoad{l.count, l.bytes + len(value) - len(old)}
	if old == "" {
		next.count++
	}
	switch {
	case name == store.ParameterName{Name: admin.BootImportParameter}:
	case next.count > max(l.count, maxParameters):
		return admin.ErrRefused.Errorf("it would go past the limit of %d on parameters; clear some first", maxParameters)
	case next.bytes > max(l.bytes, maxParameterBytes):
		return admin.ErrRefused.Errorf("it would go past the limit of %d MiB on all parameters' values; clear some first", maxParameterBytes>>20)
	}
	*l = next
	return nil
}

func (o operator) Parameters(ctx context.Context, vhost string) ([]admin.Parameter, error) {
	return list(ctx, o, vhost, func(in func(string) bool) (rows []admin.Parameter) {
		for p, value := range o.catalog.Parameters {
			if p.Vhost != "" && in(p.Vhost) {
				rows = append(rows, admin.Parameter{Vhost: p.Vhost, Component: p.Component, Name: p.Name, Value: wan.HidePasswords([]byte(value)), Creator: o.catalog.Creators[p]})
			}
		}
		for holder, limits := range o.catalog.Limits {
			if holder.Vhost != "" && in(holder.Vhost) {
				value, _ := json.Marshal(limits)
				rows = append(rows, admin.Parameter{Vhost: holder.Vhost, Component: admin.VhostLimitsComponent, Name: admin.VhostLimitsName, Value: value})
			}
		}
		return rows
	}, func(a, b admin.Parameter) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Component, b.Component), cmp.Compare(a.Name, b.Name))
	})
}

func (o operator) SetParameter(ctx context.Context, p admin.Parameter) error {
	if definesLinks(p.Component) {
		return o.do(ctx, func() error { return o.setLink(p) })
	}
	if err := validate.Parameter(p); err != nil {
		return err
	}
	holder := store.Grantee{Vhost: p.Vhost}
	limits, _ := validate.VhostLimits(p)
	return o.changeLimits(ctx, holder, validate.LimitsOf(holder), limits)
}

func (o operator) putParameter(name store.ParameterName, value json.RawMessage, creator string) error {
	compact := compactJSON(value)
	if err := o.measureParameters().replace(name, o.catalog.Parameters[name], compact); err != nil {
		return err
	}
	return o.amend(store.AppendParameter(o.entry[:0], name, compact, creator))
}

func compactJSON(value json.RawMessage) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // validate refuses what this would
	return compact.String()
}

func (o operator) ClearParameter(ctx context.Context, vhost, component, name string) error {
	return o.do(ctx, func() error {
		v, err := o.findVhost(vhost)
		stored, holder := store.ParameterName{Vhost: vhost, Component: component, Name: name}, store.Grantee{Vhost: vhost}
		switch {
		case err != nil:
			return err
		case component == admin.VhostLimitsComponent && name == admin.VhostLimitsName && o.catalog.Limits[holder] != nil:
			return o.amend(store.AppendLimits(o.entry[:0], holder, nil))
		case o.catalog.Parameters[stored] == "":
			return admin.ErrNotFound.Errorf("no %s", v.describe(component+" parameter", name))
		}
		return o.amend(store.AppendParameter(o.entry[:0], stored, "", ""))
	})
}

func (o operator) GlobalParameters(ctx context.Context) ([]admin.GlobalParameter, error) {
	return list(ctx, o, "", func(func(string) bool) (rows []admin.GlobalParameter) {
		for p, value := range o.catalog.Parameters {
			if p.Vhost == "" {
				rows = append(rows, admin.GlobalParameter{Name: p.Name, Value: []byte(value)})
			}
		}
		return rows
	}, func(a, b admin.GlobalParameter) int { return cmp.Compare(a.Name, b.Name) })
}

func (o operator) SetGlobalParameter(ctx context.Context, p admin.GlobalParameter) error {
	if err := validate.GlobalParameter(p); err != nil {
		return err
	}
	return o.do(ctx, func() error { return o.putParameter(store.ParameterName{Name: p.Name}, p.Value, "") })
}

func (o operator) ClearGlobalParameter(ctx context.Context, name string) error {
	return o.do(ctx, func() error {
		stored := store.ParameterName{Name: name}
		if o.catalog.Parameters[stored] == "" {
			return admin.ErrNotFound.Errorf("no global parameter '%s'", name)
		}
		return o.amend(store.AppendParameter(o.entry[:0], stored, "", ""))
	})
}

// ClusterName is empty unless that parameter is set.
func (e *Engine) ClusterName() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.clusterName()
}

func (e *Engine) clusterName() (name string) {
	if value := e.catalog.Parameters[store.ParameterName{Name: admin.ClusterNameParameter}]; value != "" {
		_ = json.Unmarshal([]byte(value), &name) // it was checked when it was set
	}
	return name
}
