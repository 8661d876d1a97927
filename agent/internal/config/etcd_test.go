package config

import (
	"reflect"
	"strings"
	"testing"
)

func TestExternalEtcd(t *testing.T) {
	got := mustLoad(t, save(t, "w.toml", `
[etcd]
endpoints = ["https://Two.example:2379/", "https://[fd00::1]:2379", "https://two.example:2379"]
prefix = "/shop"
certfile = "/both.pem"
user = "warren"
password = "hunter2"
`), testMachine).Etcd
	want := Etcd{
		Endpoints: []string{"https://[fd00::1]:2379", "https://two.example:2379"}, Prefix: "/shop/",
		CertFile: "/both.pem", KeyFile: "/both.pem", User: "warren", Password: "hunter2",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
	if got := mustLoad(t, save(t, "w.toml", `etcd.endpoints = "http://e:1"`), testMachine).Etcd; got.Prefix != "/warren/" || got.TLS() {
		t.Errorf("the defaults are %+v", got)
	}
}

func TestEtcdMistakes(t *testing.T) {
	const secure = "endpoints = 'https://e:1'\n"
	for lines, want := range map[string]string{
		"prefix = '/a'":                              "needs etcd.endpoints",
		"endpoints = []":                             "is empty",
		"endpoints = 'e:2379'":                       "https:// or http://",
		"endpoints = 'https://e'":                    "its port",
		"endpoints = 'https://a:1,https://b:1'":      "one host",
		"endpoints = 'https://u:hunter2@e:1'":        "takes no login",
		"endpoints = ['https://a:1', 'http://b:1']":  "mixes",
		"endpoints = 'http://e:1'\ncacertfile = 'c'": "certificates unused",
		secure + "keyfile = 'k'":                     "needs etcd.certfile",
		secure + "user = 'u'":                        "needs etcd.password",
		secure + "password = 'hunter2'":              "needs etcd.user",
		secure + "password = hunter2":                "in single quotes",
	} {
		_, err := load(save(t, "w.toml", "[etcd]\n"+lines), testMachine)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", lines, err, want)
		}
	}
}
