package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/warrenmq/warren/broker/admin"
)

const (
	// DefinitionsRoute answers GET with a definitions file, and takes one by POST. A vhost may follow it.
	DefinitionsRoute = "/api/definitions"
	// ForVersionParameter, in the query of a GET, is the RabbitMQ that is to read the file.
	ForVersionParameter = "rabbit_version"

	// These are true or false, in the query of a POST. With the first or the last, success is answered with an [admin.ImportReport].
	DryRunParameter          = "dry_run"
	SkipUnsupportedParameter = "skip_unsupported"
	ReportParameter          = "report"
)

func definitionsRoute(vhost string, query url.Values) string {
	if vhost != "" {
		return DefinitionsRoute + "/" + Escape(vhost) + "?" + query.Encode()
	}
	return DefinitionsRoute + "?" + query.Encode()
}

// ExportDefinitions takes the vhost "" to mean all, and the version "" to mean the usual one.
func (c *Client) ExportDefinitions(ctx context.Context, vhost, forVersion string) (file json.RawMessage, err error) {
	query := url.Values{}
	if forVersion != "" {
		query.Set(ForVersionParameter, forVersion)
	}
	err = c.Call(ctx, http.MethodGet, definitionsRoute(vhost, query), nil, &file)
	return file, err
}

// ImportDefinitions sends a file as it was saved. A report that is Refused is no error.
func (c *Client) ImportDefinitions(ctx context.Context, vhost string, file []byte, options admin.ImportOptions) (report admin.ImportReport, err error) {
	route := definitionsRoute(vhost, url.Values{
		ReportParameter: {"true"}, DryRunParameter: {strconv.FormatBool(options.DryRun)}, SkipUnsupportedParameter: {strconv.FormatBool(options.SkipUnsupported)},
	})
	response, err := c.send(ctx, http.MethodPost, route, bytes.NewReader(file), int64(len(file)))
	if refusal, is := errors.AsType[*Refusal](err); is && refusal.Report != nil {
		return *refusal.Report, nil
	} else if err != nil {
		return report, err
	}
	err = decode(response, &report)
	return report, err
}
