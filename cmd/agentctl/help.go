package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
)

const overview = `Show and steer a Warren cluster, through the local daemon or with --url through any node.

The exit status is 0 for success, 1 for a failure, 2 for a mistake on the command line, 3 if doctor has only warnings or migrate has left messages, and 77 if a login or its rights are refused.`

// examples are shown by agentctl help COMMAND, each as the arguments after the command.
var examples = map[string][]string{
	"init":                         {"--nodes n1=10.77.0.1,n2=10.77.0.2,n3=10.77.0.3 --vip 10.77.0.100/24", "--username app --password-file ./password"},
	"status":                       {"--watch", "--url https://n1 --cacert ca.pem --username app --json"},
	"failover":                     {"--to n2", "--force n3"},
	"fence":                        {"--test", "--confirm n1"},
	"drill":                        {"--to n2", "--amqp-url amqp://app@10.77.0.100 --password-file ./password"},
	"bench":                        {"-x 1 -c 1 --consumers 1", "--amqp-url amqp://app@rabbit --queue-type quorum -z 30s"},
	"set_vm_memory_high_watermark": {"0.6", "absolute 2GB"},
	"set_disk_free_limit":          {"5GB", "mem_relative 1.5"},
	"join_cluster":                 {"10.77.0.1", "10.77.0.1 --witness"},
	"forget_cluster_node":          {"n3"},
	"change_node_address":          {"n3 10.77.0.13"},
	"add_vip":                      {"10.77.0.101/24"},
	"remove_vip":                   {"10.77.0.101"},
	"rotate_cookie":                {"./new-cookie", "--finish"},
	"standby":                      {"n2"},
	"unstandby":                    {"n2"},
	"safe_to_stop":                 {"n2 --wait --timeout 600"},
	"maintenance":                  {"on"},
	"audit":                        {"--user app", "--last 0 --json"},
	"backup":                       {"warren.backup"},
	"restore":                      {"--check warren.backup", "warren.backup"},
	"export":                       {"warren.backup --queue orders -o orders.jsonl"},
	"export_definitions":           {"definitions.json"},
	"import_definitions":           {"definitions.json --dry-run"},
	"migrate":                      {"--from http://admin@rabbit", "--from http://admin@rabbit --definitions", "--from http://admin@rabbit --drain -p shop --queue orders", "--from http://admin@rabbit --follow"},
	"add_user":                     {"orders"},
	"change_password":              {"orders"},
	"set_user_tags":                {"orders monitoring policymaker"},
	"add_vhost":                    {"shop --description Orders --tags eu,live"},
	"set_permissions":              {`-p shop orders '^orders\.' '.*' '.*'`},
	"set_topic_permissions":        {`-p shop orders amq.topic '^{username}\.' '.*'`},
	"set_parameter":                {`shovel east '{"src-uri":"amqp://","src-queue":"orders","dest-uri":"amqps://app:secret@east","dest-queue":"orders"}'`},
	"resume_link":                  {"shovel east", "federation-upstream east"},
	"set_policy":                   {`two '^orders\.' '{"ha-mode":"exactly","ha-params":2}' --apply-to queues`},
	"set_operator_policy":          {`cap '.*' '{"max-length":100000}'`},
	"list_queues":                  {"-p shop name messages consumers", "-s name master synchronised_mirrors"},
	"list_connections":             {"pid user peer_host channels"},
	"purge_queue":                  {"-p shop orders --yes"},
	"delete_queue":                 {"-p shop orders --if-empty"},
	"close_all_connections":        {"upgrading --global --per-connection-delay 10"},
	"mode":                         {"active-active --dry-run"},
	"move_queue":                   {"-p shop orders n2"},
	"rebalance":                    {"--dry-run"},
	"sync_queue":                   {"-p shop orders"},
}

func addExamples(parser *kong.Kong) {
	for _, command := range parser.Model.Children {
		if lines := examples[command.Name]; lines != nil {
			start := "\n  agentctl " + command.Name + " "
			command.Detail = strings.TrimSpace(command.Detail + "\n\nExamples:\n" + start + strings.Join(lines, start))
		}
	}
}

// suggestion ends the complaint about a word that is none of the choices.
func suggestion[T any](word string, choices map[string]T) string {
	names := slices.Sorted(maps.Keys(choices))
	distance := func(name string) int { return levenshtein.ComputeDistance(word, name) }
	list := "choose from " + strings.Join(names, ", ")
	if nearest := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) }); distance(nearest) <= 2 {
		return fmt.Sprintf("did you mean %q? Otherwise %s", nearest, list)
	}
	return list
}
