package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// This file makes a node's settings and texts fit to be sent to somebody else.

// minSecretBytes keeps a password such as "n1" from being cut out of every line.
const minSecretBytes = 4

var (
	// loginInURL takes all up to the last @, since people do not escape their passwords.
	loginInURL = regexp.MustCompile(`(://)[^\s"]*@`)
	privateKey = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(-----END [A-Z ]*PRIVATE KEY-----|$)`)
	plainWord  = regexp.MustCompile(`^[a-z-]{0,12}$`)
	// foreign matches the keys whose values are meant for other programs, and so may be anything.
	foreign = regexp.MustCompile(`^(fence\..+\.(params|nodes\..+)|resources\.params)\.|on_role_change$`)
)

// Sanitized returns the file's settings as TOML. Passwords, comments, and all that is
// passed on to fence agents, resources and the role command are left out.
func (c *Config) Sanitized() (string, error) {
	document := map[string]any{}
	for key, value := range c.values {
		value = sanitize(key, value, func(string, string) {})
		if table, name := splitKey(key); table == "" {
			document[key] = value
		} else if inner, opened := document[table].(map[string]any); opened {
			inner[name] = value
		} else {
			document[table] = map[string]any{name: value}
		}
	}
	text, err := toml.Marshal(document)
	return string(text), err
}

// sanitize tells found of each text that it hides.
func sanitize(key string, value any, found func(key, text string)) any {
	switch value := value.(type) {
	case map[string]any:
		table := maps.Clone(value)
		for name := range table {
			table[name] = sanitize(key+"."+name, table[name], found)
		}
		return table
	case []any:
		list := slices.Clone(value)
		for i := range list {
			list[i] = sanitize(key, list[i], found)
		}
		return list
	}
	if !foreign.MatchString(key) && (!isSecret(key) || strings.HasPrefix(key, nodePrefix)) {
		return value
	}
	if text, ok := value.(string); ok {
		found(key, text)
	}
	return hidden
}

// Secrets lists the passwords in the file.
func (c *Config) Secrets() (secrets []string) {
	for key, value := range c.values {
		sanitize(key, value, func(key, text string) {
			if isSecret(key) {
				secrets = append(secrets, text)
			}
		})
	}
	return secrets
}

// Scrubber returns a function that removes from a text the file's secrets, the
// given ones, private keys, and the login of any URL.
func (c *Config) Scrubber(more ...string) func(string) string {
	secrets := slices.Concat(c.Secrets(), more)
	for i, argument := range c.Service.OnRoleChange {
		if i > 0 && !plainWord.MatchString(argument) {
			secrets = append(secrets, argument)
		}
	}
	for _, secret := range secrets { // as a log quotes it
		secrets = append(secrets, strings.Trim(strconv.Quote(secret), `"`))
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // the first that matches wins
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			pairs = append(pairs, secret, hidden)
		}
	}
	known := strings.NewReplacer(pairs...)
	return func(text string) string {
		text = c.Redact(known.Replace(text))
		return loginInURL.ReplaceAllString(privateKey.ReplaceAllString(text, hidden), "${1}"+hidden+"@")
	}
}
