package main

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/warrenmq/warren/broker/admin"
)

type parameterCommands struct {
	Set   setParameterCommand   `cmd:"" name:"set_parameter" help:"Set a virtual host's runtime parameter."`
	Clear clearParameterCommand `cmd:"" name:"clear_parameter" help:"Remove one."`
	List  listParametersCommand `cmd:"" name:"list_parameters" help:"List a virtual host's runtime parameters."`

	SetGlobal      setGlobalParameterCommand   `cmd:"" name:"set_global_parameter" help:"Keep any JSON value under a name, for the whole cluster."`
	ClearGlobal    clearGlobalParameterCommand `cmd:"" name:"clear_global_parameter" help:"Remove one."`
	ListGlobal     listGlobalParametersCommand `cmd:"" name:"list_global_parameters" help:"List the global parameters."`
	SetClusterName setClusterNameCommand       `cmd:"" name:"set_cluster_name" help:"Name the cluster, for clients and dashboards."`
}

func valueAsJSON(r row) any { return compactJSON(r["value"]) }

type parameterName struct {
	Name string `arg:"" help:"The parameter's name."`
}

type parameterValue struct {
	Value string `arg:"" help:"JSON. A string needs its double quotes."`
}

func (v parameterValue) body() (map[string]json.RawMessage, error) {
	if !json.Valid([]byte(v.Value)) {
		return nil, usageError{errors.New(`the value is not JSON; write it as '{"key": 1}' or '"text"', with the single quotes`)}
	}
	return map[string]json.RawMessage{"value": []byte(v.Value)}, nil
}

type componentName struct {
	Component string `arg:"" help:"shovel, federation-upstream, federation-upstream-set or vhost-limits."`
}

type setParameterCommand struct {
	componentName
	parameterName
	parameterValue
}

// Run does not repeat the value, which may hold a password.
func (c setParameterCommand) Run(ctx context.Context, s session) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	s.progress(`Setting runtime parameter "%s" for component "%s" in vhost "%s" ...`, c.Name, c.Component, s.vhost)
	return s.put(ctx, at("/api/parameters/%s/%s/%s", c.Component, s.vhost, c.Name), body)
}

type clearParameterCommand struct {
	componentName
	parameterName
}

func (c clearParameterCommand) Run(ctx context.Context, s session) error {
	s.progress(`Clearing runtime parameter "%s" for component "%s" on vhost "%s" ...`, c.Name, c.Component, s.vhost)
	return s.delete(ctx, at("/api/parameters/%s/%s/%s", c.Component, s.vhost, c.Name))
}

type listParametersCommand struct{}

func (listParametersCommand) Run(ctx context.Context, s session) error {
	s.progress(`Listing runtime parameters for vhost "%s" ...`, s.vhost)
	if err := s.get(ctx, at("/api/vhost-limits/%s", s.vhost), new([]row)); err != nil { // the list below cannot say that it does not exist
		return err
	}
	return s.list(ctx, at("/api/parameters"), listing{
		item: reflect.TypeFor[admin.Parameter](), derived: map[string]func(row) any{"value": valueAsJSON},
		defaults: []string{"component", "name", "value"}, keep: func(r row) bool { return r["vhost"] == s.vhost },
	}, nil)
}

type setGlobalParameterCommand struct {
	parameterName
	parameterValue
}

func (c setGlobalParameterCommand) Run(ctx context.Context, s session) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	s.progress(`Setting global runtime parameter "%s" ...`, c.Name)
	return s.put(ctx, at("/api/global-parameters/%s", c.Name), body)
}

type clearGlobalParameterCommand struct{ parameterName }

func (c clearGlobalParameterCommand) Run(ctx context.Context, s session) error {
	s.progress(`Clearing global runtime parameter "%s" ...`, c.Name)
	return s.delete(ctx, at("/api/global-parameters/%s", c.Name))
}

type listGlobalParametersCommand struct{}

func (listGlobalParametersCommand) Run(ctx context.Context, s session) error {
	s.progress("Listing global runtime parameters ...")
	return s.list(ctx, at("/api/global-parameters"), listing{
		item: reflect.TypeFor[admin.GlobalParameter](), derived: map[string]func(row) any{"value": valueAsJSON}, defaults: []string{"name", "value"},
	}, nil)
}

type setClusterNameCommand struct {
	Name string `arg:"" json:"name" help:"The new name."`
}

func (c setClusterNameCommand) Run(ctx context.Context, s session) error {
	s.progress("Setting cluster name to %s ...", c.Name)
	return s.put(ctx, at("/api/cluster-name"), c)
}
