package api

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
)

// Forward has the node at the other end of conn answer the request, and closes conn.
func Forward(w http.ResponseWriter, r *http.Request, conn net.Conn) {
	defer conn.Close()
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", "warrend" },
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
			DisableKeepAlives: true,
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) { Answer(w, nil, explain(r, err)) },
	}
	proxy.ServeHTTP(w, r)
}
