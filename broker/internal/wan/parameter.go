package wan

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

// Needs is what a parameter needs of this cluster.
type Needs struct {
	// Vhosts are those that it enters as its creator.
	Vhosts []string
	// Files is set if it reads certificates or keys from the node's disk.
	Files bool
}

// Check returns an error that is fit to show to whoever wrote the value, and has no password in it.
func Check(p admin.Parameter) (needs Needs, _ error) {
	var all addresses
	switch p.Component {
	case admin.ShovelComponent:
		s, err := parseShovel(string(p.Value))
		if err != nil {
			return needs, err
		}
		all = slices.Concat(s.from, s.to)
	case admin.UpstreamComponent:
		u, err := parseUpstream(Parameter{Vhost: p.Vhost, Value: string(p.Value)}, nil)
		if err != nil {
			return needs, err
		}
		all = u.from
	case admin.UpstreamSetComponent:
		if p.Name == everyUpstream {
			return needs, errors.New("that set always exists, and has every upstream; choose another name")
		}
		_, err := parseSet(string(p.Value))
		return needs, err
	}
	for _, a := range all {
		if a.password == hiddenPassword {
			return needs, errors.New("a URI has " + hiddenPassword + " for its password, which only an administrator or the link's creator may keep, and only in the same URI; give the password")
		}
		if needs.Files = needs.Files || a.namesFiles(); a.local() {
			needs.Vhosts = append(needs.Vhosts, a.vhost)
		}
	}
	return needs, nil
}

const hiddenPassword = "********"

// HidePasswords takes a value that has passed Check.
func HidePasswords(value json.RawMessage) json.RawMessage {
	return rewriteURIs(value, func(_, uri string) string { return hide(uri) })
}

// KeepPasswords undoes HidePasswords, for each URI that is otherwise as it was in the old value.
func KeepPasswords(value, old json.RawMessage) json.RawMessage {
	known := map[[2]string]string{}
	rewriteURIs(old, func(key, uri string) string {
		known[[2]string{key, hide(uri)}] = uri
		return uri
	})
	return rewriteURIs(value, func(key, uri string) string {
		if whole, found := known[[2]string{key, uri}]; found {
			return whole
		}
		return uri
	})
}

func hide(uri string) string {
	u, err := url.Parse(uri)
	if err != nil {
		return hiddenPassword
	} else if _, has := u.User.Password(); !has {
		return uri
	}
	return u.Scheme + "://" + url.User(u.User.Username()).String() + ":" + hiddenPassword + uri[strings.LastIndexByte(uri, '@'):]
}

// rewriteURIs returns the value itself if that is no object.
func rewriteURIs(value json.RawMessage, rewrite func(key, uri string) string) json.RawMessage {
	fields, err := objectIn(value)
	if err != nil {
		return value
	}
	for _, key := range []string{"uri", "src-uri", "dest-uri"} {
		uris, ok := urisIn(fields[key])
		if !ok || len(uris) == 0 {
			continue
		}
		for i, uri := range uris {
			uris[i] = rewrite(key, uri)
		}
		if fields[key][0] == '[' {
			fields[key] = encode(uris)
		} else {
			fields[key] = encode(uris[0])
		}
	}
	return encode(fields)
}

func encode(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it has just been decoded
	return bytes.TrimSpace(text.Bytes())
}
