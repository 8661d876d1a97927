package broker_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

func TestParametersAreChecked(t *testing.T) {
	s, ctx := startSite(t, broker.Config{}), t.Context()
	set := func(component, name, value string) error {
		return s.SetParameter(ctx, admin.Parameter{Vhost: "/", Component: component, Name: name, Value: []byte(value)})
	}
	failsWith(t, set("spade", "a", "{}"), admin.ErrInvalid, `no component "spade"`)
	failsWith(t, set("shovel", "a", "{}"), admin.ErrInvalid, "needs src-uri and dest-uri")
	failsWith(t, set("vhost-limits", "limits", `{"max-channels": 1}`), admin.ErrInvalid, "use max-connections or max-queues")
	check(s.SetVhostLimits(ctx, "/", admin.Limits{admin.MaxConnections: 5}))
	check(set("vhost-limits", "limits", `{"max-queues": 1}`))
	equal(t, "the limits", asJSON(must(s.VhostLimits(ctx, ""))), `[{"vhost":"/","value":{"max-queues":1}}]`)
	check(s.ClearParameter(ctx, "/", "vhost-limits", "limits"))
	failsWith(t, s.ClearParameter(ctx, "/", "vhost-limits", "limits"), admin.ErrNotFound, "no vhost-limits parameter")

	failsWith(t, s.SetGlobalParameter(ctx, admin.GlobalParameter{Name: "cluster_name", Value: []byte("7")}), admin.ErrInvalid, "a string")
	check(s.SetGlobalParameter(ctx, admin.GlobalParameter{Name: "cluster_name", Value: []byte(`"shop"`)}))
	equal[any](t, "what a client is told", s.dial().Properties["cluster_name"], "shop")
	check(s.ClearGlobalParameter(ctx, "cluster_name"))
	equal(t, "global parameters", len(must(s.GlobalParameters(ctx))), 0)
}

func TestParametersAreLimitedInBytes(t *testing.T) {
	t.Parallel()
	s, ctx := startSite(t, broker.Config{}), t.Context()
	var all []admin.GlobalParameter
	for i := range 33 {
		all = append(all, admin.GlobalParameter{Name: strconv.Itoa(i), Value: []byte(strconv.Quote(strings.Repeat("a", 128<<10-2)))})
	}
	equal(t, "too many refused", must(s.Import(ctx, admin.Definitions{GlobalParameters: all}, admin.ImportOptions{})).Refused, true)
	equal(t, "one fewer applied", must(s.Import(ctx, admin.Definitions{GlobalParameters: all[:32]}, admin.ImportOptions{})).Applied, true)
	failsWith(t, s.SetGlobalParameter(ctx, all[32]), admin.ErrRefused, "4 MiB")
	check(s.SetGlobalParameter(ctx, admin.GlobalParameter{Name: admin.BootImportParameter, Value: []byte("{}")}))
	check(s.SetGlobalParameter(ctx, all[0]))
}
