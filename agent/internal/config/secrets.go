package config

import (
	"regexp"
	"slices"
	"strings"
)

const hidden = "[hidden]"

var (
	secretName = regexp.MustCompile(`(?i)pas+w|pass$|pass_|pass-|phrase|pwd|secret|token|key$|community|credential|kg$|dsn|ur[il]$`)
	// innerSetting is one of a list in a parameter's value, such as a file system's options.
	innerSetting = regexp.MustCompile(`([\w-]+)=([^\s,;&]+)`)
	// word is the part of a secret that quoting or escaping leaves as it is.
	word = regexp.MustCompile(`[A-Za-z0-9]{4,}`)
)

// isSecret reports whether a dotted key holds a secret. It goes by the key's last
// part, since the parameters of fence agents and resource agents have no fixed names.
func isSecret(key string) bool {
	return secretName.MatchString(key[strings.LastIndexByte(key, '.')+1:])
}

// Redact hides, in what an agent has printed, the secret parameters of all fence
// devices and resources, and any other parameter that appears as name=value.
func (c *Config) Redact(text string) string {
	var all []map[string]string
	for _, device := range c.Fence.Devices {
		all = append(all, device.Params)
		for _, own := range device.Nodes {
			all = append(all, own)
		}
	}
	for _, resource := range c.Resources {
		all = append(all, resource.Params)
	}

	var pairs [][2]string
	for _, params := range all {
		for name, value := range params {
			if value == "" {
				continue
			}
			// An agent repeats the line of an option that it does not know, such as a misspelt password.
			pairs = append(pairs, [2]string{name + "=" + value, name + "=" + hidden})
			for _, secret := range secretsIn(name, value) {
				for _, part := range append(word.FindAllString(secret, -1), secret) {
					pairs = append(pairs, [2]string{part, hidden})
				}
			}
		}
	}
	slices.SortFunc(pairs, func(a, b [2]string) int { return len(b[0]) - len(a[0]) }) // the first that matches wins
	var replacements []string
	for _, pair := range pairs {
		replacements = append(replacements, pair[:]...)
	}
	return strings.NewReplacer(replacements...).Replace(text)
}

func secretsIn(name, value string) (secrets []string) {
	if isSecret(name) {
		return []string{value}
	}
	for _, setting := range innerSetting.FindAllStringSubmatch(value, -1) {
		if isSecret(setting[1]) {
			secrets = append(secrets, setting[2])
		}
	}
	return secrets
}
