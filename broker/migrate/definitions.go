package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
)

// item is one definition. What is not looked at passes through as it was written.
type item map[string]json.RawMessage

func (i item) text(field string) (text string) {
	_ = json.Unmarshal(i[field], &text) // the import reports a field that is wrong
	return text
}

// export is a definitions file's lists, by their names.
type export map[string][]item

// definitions are RabbitMQ's, made ready for Warren.
type definitions struct {
	file     []byte
	sections export
	// findings are about what was done to them.
	findings []admin.Finding
}

// definitions returns those of the chosen vhost, with the users who may enter it. Shovels and federation
// upstreams are paused, so that none runs on both brokers. One that Warren has already is left out, since it may have been resumed.
func (m *Migration) definitions(ctx context.Context) (d definitions, err error) {
	var file item
	if err := m.config.RabbitMQ.get(ctx, "/api/definitions", &file); err != nil {
		return d, err
	}
	var present []admin.Parameter
	if err := m.config.Warren.get(ctx, "/api/parameters", &present); err != nil {
		return d, err
	}
	d.sections = export{}
	for name, value := range file {
		var items []item
		if json.Unmarshal(value, &items) == nil {
			d.sections[name] = items
		}
	}
	if m.config.Vhost != "" {
		d.sections.narrow(m.config.Vhost)
	}
	d.pauseLinks(present)
	for name, items := range d.sections {
		if file[name], err = json.Marshal(items); err != nil {
			return d, err
		}
	}
	d.file, err = json.MarshalIndent(file, "", "")
	return d, err
}

func (e export) narrow(vhost string) {
	admitted := map[string]bool{}
	for _, permission := range e["permissions"] {
		if permission.text("vhost") == vhost {
			admitted[permission.text("user")] = true
		}
	}
	for section, items := range e {
		e[section] = slices.DeleteFunc(items, func(i item) bool {
			switch section {
			case "users":
				return !admitted[i.text("name")]
			case "vhosts":
				return i.text("name") != vhost
			case "topic_permissions":
				return i.text("vhost") != vhost || !admitted[i.text("user")]
			}
			return i.text("vhost") != vhost
		})
	}
}

func (d *definitions) pauseLinks(present []admin.Parameter) {
	d.sections["parameters"] = slices.DeleteFunc(d.sections["parameters"], func(link item) (leaveOut bool) {
		component, vhost, name := link.text("component"), link.text("vhost"), link.text("name")
		if component != admin.ShovelComponent && component != admin.UpstreamComponent {
			return false
		}
		note := func(severity admin.Severity, reason string) {
			d.findings = append(d.findings, admin.Finding{Severity: severity, Item: admin.Item{Section: admin.ParameterSection, Vhost: vhost, Name: component + "/" + name}, Reason: reason})
		}
		if slices.ContainsFunc(present, func(p admin.Parameter) bool { return p.Component == component && p.Vhost == vhost && p.Name == name }) {
			note(admin.Warning, "Warren has it already, and keeps its own")
			return true
		}
		var value item
		if err := json.Unmarshal(link["value"], &value); err != nil || value == nil {
			note(admin.Unsupported, fmt.Sprintf("its value is no JSON object, so it cannot be paused and is left out; make it with set_parameter %s", component))
			return true
		}
		value["paused"] = json.RawMessage("true")
		link["value"], _ = json.Marshal(value) // it came from JSON
		note(admin.Warning, "links are copied paused; check the hosts that it names, and start it with resume_link")
		return false
	})
}
