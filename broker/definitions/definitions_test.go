package definitions_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/definitions"
	"github.com/warrenmq/warren/replicate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// blank returns a broker with no user and no vhost.
func blank(t *testing.T) admin.Broker {
	volume, writer, err := replicate.OpenScratch(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = volume.Close() })
	service := must(broker.New(volume, broker.Config{ScratchDir: t.TempDir(), Bare: true}).Activate(t.Context(), writer))
	t.Cleanup(func() { service.Close("the test is over") })
	return service.Admin()
}

func sample(name string) string {
	return string(must(os.ReadFile(filepath.Join("testdata", name+".json"))))
}

func read(vhost, text string) (admin.Definitions, error) {
	return definitions.Read(vhost, definitions.File{Content: []byte(text)})
}

func apply(t *testing.T, b admin.Broker, vhost, text string) admin.ImportReport {
	t.Helper()
	report := must(b.Import(t.Context(), must(read(vhost, text)), admin.ImportOptions{}))
	if !report.Applied || len(report.Findings) > 0 {
		t.Fatalf("the import was not clean: %v", report.Findings)
	}
	return report
}

func export(t *testing.T, b admin.Broker, vhost, version string) string {
	return string(must(definitions.Write(must(b.Export(t.Context(), vhost)), definitions.Format{OneVhost: vhost != "", For: version})))
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in:\n%s", part, text)
		}
	}
}

func TestEachVersionsFileMakesTheRoundTrip(t *testing.T) {
	for name, own := range map[string][]string{
		"3.6": {
			`"rabbit_password_hashing_md5","limits":{},"name":"old"`, `"name":"cert","password_hash":""`, `"auto_delete":true,"durable":false,"name":"größe"`,
			`{"apply-to":"all","definition":{"ha-mode":"exactly","ha-params":2},"name":"ha","pattern":"^(?!amq\\.).*","priority":0,"vhost":"shop"}`,
		},
		"3.8": {
			`"description":"The shop","tags":["eu"]`, `"name":"limits","value":{"max-queues":50}`, `"write":"^{username}\\."`, `"priority":-1`,
			`"component":"operator_policy","name":"cap","value":{"apply-to":"queues","definition":{"max-length":1000}`,
			"[\n    {\"name\":\"cluster_name\",\"value\":\"rabbit@shop-1\"}\n  ]", `"destination":"events","destination_type":"exchange"`,
		},
		"4.1": {
			`"limits":{"max-channels":100}`, `"default_queue_type":"quorum"`,
			`"name":"orders","type":"classic"`, `"name":"ledger","type":"quorum"`, `"name":"audit","type":"quorum"`,
		},
		"by-hand": nil,
	} {
		t.Run(name, func(t *testing.T) {
			first, second := blank(t), blank(t)
			apply(t, first, "", sample(name))
			if again := apply(t, first, "", sample(name)); len(again.Added)+len(again.Changed) > 0 {
				t.Errorf("a second import added %v and changed %v", again.Added, again.Changed)
			}
			exported := export(t, first, "", "")
			wantIn(t, exported, own...)
			wantIn(t, exported, `{"arguments":{"x-message-ttl":60000`, `"durable":true,"internal":false,"name":"events","type":"topic"`,
				`"destination":"orders","destination_type":"queue","routing_key":"order.#","source":"events"`, `{"user":"app","vhost":"shop","configure":".*"`)

			apply(t, second, "", exported)
			if got := export(t, second, "", ""); got != exported {
				t.Errorf("the second export differs:\n%s\nfrom the first:\n%s", got, exported)
			}
			if user := must(second.Authenticate(t.Context(), "app", "test12")); !slices.Equal(user.Tags, []string{"management", "monitoring"}) {
				t.Errorf("the user has the tags %q", user.Tags)
			}
		})
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := sample("3.6")
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, saved := range map[string]string{
		"Notepad":    "\ufeff" + windows,
		"PowerShell": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)),
		"big-endian": must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)),
	} {
		if got, err := read("", saved); err != nil || !reflect.DeepEqual(got, must(read("", clean))) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestFaultsOfAWholeFile(t *testing.T) {
	for text, want := range map[string]string{
		"": "the file is empty",
		"{\n  \"queues\": [{\"name\": \"ö\",}]}": "line 2, column 27: invalid character '}'",
		"{\n\"queues\": [":                       "line 2, column 12: the JSON ends too soon",
		"{\"vhosts\": [{\"name\": \"\xf6\"}]}":   "line 1, column 23: this is not UTF-8",
		`{} {}`:                                  "line 1, column 4",
		`[]`:                                     "no definitions file",
		`{"error": "not_authorised"}`:            "holds no definitions",
		`{"queues": {"name": "q"}}`:              `line 1, column 12: "queues" must be a list`,
		`{"queues": [{"name": "q"}]}`:            "name no vhost",
		strings.Repeat("[", 20_000):              "exceeded max depth",
	} {
		if _, err := read("", text); !errors.Is(err, admin.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}

func TestLimitsCountAllFilesTogether(t *testing.T) {
	_, err := definitions.Read("", definitions.File{Content: []byte("{}")}, definitions.File{Content: make([]byte, definitions.MaxBytes()-1)})
	wantIn(t, fmt.Sprint(err), "more than 64 MiB")
	half := definitions.File{Content: []byte(`{"users": [` + strings.Repeat("0,", 250_000) + `0]}`)}
	_, err = definitions.Read("/", half, half)
	wantIn(t, fmt.Sprint(err), "more than 500000 items")
}

func TestEachFaultyItemIsNamed(t *testing.T) {
	b := blank(t)
	deep := strings.Repeat(`{"a":`, 33) + "1" + strings.Repeat("}", 33)
	text, want := "{", []string{}
	for i, c := range []struct{ section, item, finding string }{
		{"vhosts", `{"name": "/"}`, ""},
		{"vhosts", `{"name": "s", "default_queue_type": "stream"}`, `error vhost 's': the default queue type cannot be "stream"`},
		{"users", `{"name": "a", "password_hash": "hunter2!"}`, `error user 'a': line LINE: "password_hash" is not base64`},
		{"users", `{"name": "b", "password_hash": "AAAA"}`, `error user 'b': user 'b': the password hash has 3 bytes`},
		{"users", `{"name": "c", "password": 12345}`, `error user 'c': line LINE: "password" must be a string`},
		{"permissions", `{"user": "nobody", "vhost": "/", "configure": "", "write": "", "read": ""}`, `error permission of user 'nobody' in vhost '/': there is no user 'nobody'`},
		{"permissions", `{"user": "b", "vhost": "/", "configure": "(", "write": "", "read": ""}`, `error permission of user 'b' in vhost '/': the configure pattern is not valid`},
		{"parameters", `{"vhost": "/", "component": "shovel", "name": "s", "value": {"src-uri": "amqp://u:hunter2@h", "src-protocol": "amqp10"}}`, `unsupported parameter 'shovel/s' in vhost '/': Warren's shovels do not speak AMQP 1.0`},
		{"parameters", `{"vhost": "/", "component": "sharding", "name": "s", "value": 1}`, `unsupported parameter 'sharding/s' in vhost '/': its component is unknown`},
		{"policies", `{"vhost": "/", "name": "p", "definition": {"max-length": 1}}`, `error policy 'p' in vhost '/': line LINE: "pattern" is missing`},
		{"policies", `{"vhost": "/", "name": "x", "pattern": "", "definition": {"x-expires": 1}}`, `error policy 'x' in vhost '/': "x-expires" is not a recognised policy setting`},
		{"policies", `{"vhost": "/", "name": "f", "pattern": "^f", "definition": {"federation-upstream-set": "all"}}`, ""},
		{"exchanges", `{"vhost": "/", "name": "later", "type": "x-delayed-message"}`, `unsupported exchange 'later' in vhost '/': Warren has no exchanges of type`},
		{"exchanges", `{"vhost": "/", "name": "typo", "type": "topik"}`, `error exchange 'typo' in vhost '/': its type cannot be "topik"`},
		{"queues", `{"vhost": "/", "name": "q"}`, `warning queue 'q' in vhost '/': it is defined again`},
		{"queues", `{"vhost": "/", "name": "q", "auto_delete": true}`, ""},
		{"queues", `"q"`, `error queue: line LINE: it must be an object`},
		{"queues", `{"name": "lost"}`, `error queue 'lost': line LINE: it names no vhost`},
		{"queues", `{"vhost": "gone", "name": "q"}`, `error queue 'q' in vhost 'gone': there is no vhost 'gone'`},
		{"queues", `{"vhost": "/", "name": "log", "arguments": {"x-queue-type": "stream"}}`, `unsupported queue 'log' in vhost '/': Warren has no streams`},
		{"queues", `{"vhost": "/", "name": "ttl", "arguments": {"x-message-ttl": "1"}}`, `error queue 'ttl' in vhost '/': invalid arg 'x-message-ttl'`},
		{"queues", `{"vhost": "/", "name": "huge", "arguments": {"n": 9223372036854775808}}`, `error queue 'huge' in vhost '/': line LINE: "arguments" has a number that does not fit`},
		{"queues", `{"vhost": "/", "name": "amq.gen-1"}`, `warning queue 'amq.gen-1' in vhost '/': it is left out`},
		{"global_parameters", `{"name": "deep", "value": ` + deep + `}`, `error global parameter 'deep': line LINE: "value" nests more than 32 deep`},
		{"bindings", `{"vhost": "/", "source": "typo", "destination": "ttl"}`, ""},
		{"bindings", `{"vhost": "/", "source": "later", "destination": "q"}`, `unsupported binding from 'later' to queue 'q' with key '' in vhost '/': exchange 'later' is not supported`},
		{"bindings", `{"vhost": "/", "source": "none", "destination": "q"}`, `error binding from 'none' to queue 'q' with key '' in vhost '/': there is no exchange 'none'`},
		{"bindings", `{"vhost": "/", "source": "amq.topic", "destination": "mine"}`, `unsupported binding from 'amq.topic' to queue 'mine' with key '' in vhost '/': there is no queue`},
		{"bindings", `{"vhost": "/", "source": "amq.match", "destination": "q", "arguments": {"x-match": "most"}}`, `error binding from 'amq.match' to queue 'q' with key '' in vhost '/': Invalid x-match`},
		{"queus", `{}`, `warning line LINE: the section "queus" is ignored; did you mean "queues"?`},
	} {
		text += fmt.Sprintf("%q: [%s],\n", c.section, c.item)
		if c.finding != "" {
			want = append(want, strings.Replace(c.finding, "LINE", fmt.Sprint(i+1), 1))
		}
	}
	before := export(t, b, "", "")
	report := must(b.Import(t.Context(), must(read("", text+`"end": 0}`)), admin.ImportOptions{SkipUnsupported: true}))
	var got strings.Builder
	for _, f := range report.Findings {
		fmt.Fprintln(&got, f.Severity, f)
	}
	wantIn(t, got.String(), want...)
	if len(report.Findings) != len(want) || strings.Contains(got.String(), "hunter2") {
		t.Errorf("want %d findings and no password, got:\n%s", len(want), &got)
	}
	if !report.Refused || report.Applied || export(t, b, "", "") != before {
		t.Errorf("a faulty import was not refused whole: %+v", report.Tallies)
	}
}

func TestOneVhostGoesIntoAnother(t *testing.T) {
	b := blank(t)
	apply(t, b, "", sample("3.8"))
	shop := export(t, b, "shop", "")
	if strings.Contains(shop, "shop") || strings.Contains(shop, "users") {
		t.Errorf("the export of one vhost has more than that:\n%s", shop)
	}
	apply(t, b, "/", shop)
	if got := export(t, b, "/", ""); got != shop {
		t.Errorf("got:\n%s\nwant:\n%s", got, shop)
	}
	if _, err := read("/", sample("4.1")); err == nil || !strings.Contains(err.Error(), "several vhosts") {
		t.Errorf("two vhosts into one: got %v", err)
	}
	wantIn(t, fmt.Sprint(must(read("/", sample("3.6"))).Findings), "(6 in all) are left out")
}

func TestExportsForOtherVersions(t *testing.T) {
	b := blank(t)
	apply(t, b, "", sample("3.8"))
	wantIn(t, export(t, b, "", "3.8"), `"rabbit_version": "3.8.0"`, `"tags":"management,monitoring"`, `"ha-mode"`)
	wantIn(t, export(t, b, "", "4.2"), `"policies": [],`, `"max-length":1000`)
	for version, want := range map[string]string{"3.5": "no format", "5": "no format", `4."`: "no format", "3.10": "policy 'limit' in vhost 'shop' applies to quorum_queues"} {
		_, err := definitions.Write(must(read("", sample("4.1"))), definitions.Format{For: version})
		wantIn(t, fmt.Sprint(err), want)
	}
}

func TestNumbersKeepTheirValueAndTheirKind(t *testing.T) {
	const arguments = `"arguments":{"big":9007199254740993,"float":1.0,"least":-9223372036854775808,"list":[0.1,1.0e+30]}`
	b := blank(t)
	apply(t, b, "", `{"vhosts": [{"name": "/"}], "bindings": [{"vhost": "/", "source": "amq.headers", "destination": "amq.fanout", "destination_type": "exchange", `+arguments+`}]}`)
	wantIn(t, export(t, b, "", ""), arguments)
}

func TestHiddenMirroringIsWarnedOf(t *testing.T) {
	b := blank(t)
	apply(t, b, "", `{"vhosts": [{"name": "/"}], "queues": [{"vhost": "/", "name": "tmp.old"}, {"vhost": "/", "name": "tmp.quorum", "type": "quorum"}]}`)
	policy := func(name, pattern string, priority int, definition string) string {
		return fmt.Sprintf(`{"name": %q, "pattern": %q, "priority": %d, "definition": {%s}}`, name, pattern, priority, definition)
	}
	const ha, ttl = `"ha-mode": "all"`, `"message-ttl": 1`
	for policies, want := range map[string]string{
		policy("ha", "", 0, ha) + "," + policy("ttl", "^tmp", 1, ttl):        "[policy 'ha' in vhost '/': it will not mirror 2 queues, such as 'tmp.new', since policy 'ttl' (priority 1 against 0)",
		policy("ha", "^none", 0, ha) + "," + policy("ttl", ".*", 1, ttl):     "[policy 'ha' in vhost '/': it will not mirror every queue that both match",
		policy("ha", "", 0, ha) + "," + policy("ttl", "^tmp", 1, ttl+","+ha): "[]",
		policy("ha", "", 2, ha) + "," + policy("ttl", "^tmp", 1, ttl):        "[]",
		policy("ha", "", 0, ha) + "," + policy("ttl", "quorum", 1, ttl):      "[]",
	} {
		d := must(read("/", `{"queues": [{"name": "tmp.new"}, {"name": "other"}], "policies": [`+policies+`]}`))
		if got := fmt.Sprint(must(b.Import(t.Context(), d, admin.ImportOptions{DryRun: true})).Findings); !strings.HasPrefix(got, want) {
			t.Errorf("%s\n got %s\nwant %s", policies, got, want)
		}
	}
}
