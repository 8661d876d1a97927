package page

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func fetch(path, etag string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	Serve(answer, request)
	return answer
}

func TestEveryFileHasItsTypeAndThePolicyAndIsSentOnce(t *testing.T) {
	paths := []string{"/"}
	err := fs.WalkDir(files, "files", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, strings.TrimPrefix(name, "files"))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		answer := fetch(path, "")
		header := answer.Header()
		if answer.Code != http.StatusOK || header.Get("Content-Type") == "" || !strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s got %d with %v", path, answer.Code, header)
		}
		if again := fetch(path, header.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s got %d the second time", path, again.Code)
		}
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"/core", "/core/", "/missing.js", "/../page.go"} {
		if answer := fetch(path, ""); answer.Code != http.StatusNotFound {
			t.Errorf("%s got %d", path, answer.Code)
		}
	}
}
