package gate

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/warrenmq/warren/agent/control"
)

var wildcards = regexp.MustCompile(`\{(\w+)`)

// describe takes nothing from a request that its route has not named.
func describe(r *http.Request, route *Route, caller Caller, body []byte) control.AuditEntry {
	details := map[string]string{}
	var fields map[string]json.RawMessage
	if len(route.audit.fields) > 0 {
		_ = json.NewDecoder(bytes.NewReader(body)).Decode(&fields) // the handler says what is wrong with it
	}
	for name, value := range fields {
		named := func(field string) bool { return strings.EqualFold(field, name) } // as the handler's decoder matches it
		if text := asText(value); text != "" && slices.ContainsFunc(route.audit.fields, named) {
			details[name] = text
		}
	}
	query := r.URL.Query()
	for _, name := range route.audit.fields {
		if query.Has(name) {
			details[name] = strings.TrimSpace(details[name] + " " + query.Get(name))
		}
	}
	for _, match := range wildcards.FindAllStringSubmatch(route.Pattern, -1) {
		details[match[1]] = Name(r, match[1])
	}
	return control.AuditEntry{User: caller.User, Source: caller.Source, Via: caller.Via, Action: route.audit.action, Details: details}
}

func asText(value json.RawMessage) (text string) {
	var compact bytes.Buffer
	if json.Unmarshal(value, &text) != nil && json.Compact(&compact, value) == nil {
		return compact.String()
	}
	return text
}

// statusWatcher notes how a request was answered.
type statusWatcher struct {
	http.ResponseWriter
	status int
}

func (w *statusWatcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *statusWatcher) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWatcher) outcome() control.Outcome {
	switch {
	case w.status < http.StatusMultipleChoices:
		return control.OutcomeDone
	case w.status == http.StatusUnauthorized || w.status == http.StatusForbidden:
		return control.OutcomeRefused
	case w.status < http.StatusInternalServerError:
		return control.OutcomeFailed
	}
	return control.OutcomeUnknown
}
