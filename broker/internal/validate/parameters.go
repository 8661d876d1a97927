package validate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wan"
)

// components has the check of each kind of runtime parameter. Its error is fit to show to whoever wrote the value.
var components = map[string]func(admin.Parameter) error{
	admin.VhostLimitsComponent: func(p admin.Parameter) error { _, err := VhostLimits(p); return err },
	admin.ShovelComponent:      checkLink,
	admin.UpstreamComponent:    checkLink,
	admin.UpstreamSetComponent: checkLink,
}

func checkLink(p admin.Parameter) error {
	_, err := wan.Check(p)
	if _, is := errors.AsType[wan.UnsupportedError](err); is {
		return unsupportedError{err}
	}
	return err
}

// VhostLimits checks and reads the parameter that holds them.
func VhostLimits(p admin.Parameter) (limits admin.Limits, _ error) {
	if p.Name != admin.VhostLimitsName {
		return nil, fmt.Errorf("its name must be %s", admin.VhostLimitsName)
	} else if json.Unmarshal(p.Value, &limits) != nil {
		return nil, errors.New(`its value must be an object of whole numbers, such as {"max-queues": 100}`)
	}
	return limits, LimitNames(store.Grantee{Vhost: p.Vhost}, slices.Sorted(maps.Keys(limits)))
}

// Parameter checks a runtime parameter.
func Parameter(p admin.Parameter) error {
	check := components[p.Component]
	if check == nil {
		return admin.ErrInvalid.Errorf("there is no component %.80q of parameters", p.Component)
	}
	if err := cmp.Or(Name("parameter name", p.Name), checkValue(p.Value)); err != nil {
		return err
	}
	if err := check(p); err != nil {
		return admin.ErrInvalid.Errorf("%s parameter '%s': %v", p.Component, p.Name, err)
	}
	return nil
}

// ImportedParameter is Parameter with errors that IsUnsupported can tell apart, since an import may skip those.
func ImportedParameter(p admin.Parameter) error {
	check := components[p.Component]
	if check == nil {
		return unsupportedError{errors.New("its component is unknown, and may be a plugin's; leave it out")}
	}
	if err := check(p); IsUnsupported(err) {
		return err
	}
	return Parameter(p)
}

// GlobalParameter checks one, of which only the name of the cluster has a form of its own.
func GlobalParameter(p admin.GlobalParameter) error {
	if err := cmp.Or(Name("parameter name", p.Name), checkValue(p.Value)); err != nil || p.Name != admin.ClusterNameParameter {
		return err
	}
	var name string
	if json.Unmarshal(p.Value, &name) != nil {
		return admin.ErrInvalid.Errorf("the value of %s must be a string", p.Name)
	}
	return Name("cluster name", name)
}

func checkValue(value json.RawMessage) error {
	if !json.Valid(value) || !utf8.Valid(value) {
		return admin.ErrInvalid.Errorf("a parameter needs a value in JSON")
	}
	return nil
}

type unsupportedError struct{ error }

// IsUnsupported reports whether an error is for what RabbitMQ can do and Warren cannot.
func IsUnsupported(err error) bool {
	_, is := errors.AsType[unsupportedError](err)
	return is
}
