package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestDefinitions(t *testing.T) {
	_, as := serve(t)
	want := as("root")
	const file = `{"queues": [{"name": "q", "vhost": "/"}, {"name": "log", "vhost": "/", "type": "stream"}]}`
	want(`POST /api/definitions `+file, 400, `add ?skip_unsupported=true","report":{"applied":false,"refused":true`)
	want(`POST /api/definitions?skip_unsupported=true&dry-run=true `+file, 400, `no option \"dry-run\"`)
	want(`POST /api/definitions?skip_unsupported=true&dry_run=1 `+file, 400, "must be true or false")
	want(`POST /api/definitions?skip_unsupported=true&dry_run=true `+file, 200, `"added":[{"kind":"queue","vhost":"/","name":"q"}]`)
	want(`GET /api/definitions`, 200, `"queues": []`)
	want(`POST /api/definitions?skip_unsupported=true `+file, 204, "")
	want(`POST /api/definitions/%2F?report=true {"queues": [{"name": "q"}]}`, 200, `"applied":true`)
	want(`POST /api/definitions {"queues": [}`, 400, "line 1, column 13")
	want(`GET /api/definitions`, 200, `"password_hash"`)
	want(`GET /api/definitions/%2F`, 200, `"name":"q","type":"classic"}`)
	want(`GET /api/definitions/none`, 404, "no vhost")
	want(`GET /api/definitions?rabbit_version=2`, 400, "no format")
}

func TestDefinitionsInAForm(t *testing.T) {
	field := func(name, value string) string {
		return "--B\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
	}
	const end = "--B--\r\n"
	for form, want := range map[string]string{
		field("redirect", "../#/import-succeeded") + field("file", "{}") + end: "{}",
		field("file", "{}") + field("dry_run", "true") + end:                   "belongs in the query",
		field("upload", "{}") + end:                                            `one field named "file"`,
		field("file", "{}"):                                                    "cannot be read",
	} {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(form))
		r.Header.Set("Content-Type", "multipart/form-data; boundary=B")
		got, err := request{Request: r}.upload()
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), want) {
			t.Errorf("%q: got %s, want %s", form, got, want)
		}
	}
}
