package api

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"
)

func TestGuard(t *testing.T) {
	token, hosts := Guard{Token: func() string { return "s3cret" }}, Guard{CheckHost: true, Hosts: []string{"Rollcall.example"}}
	for _, test := range []struct {
		guard                     Guard
		host, path, authorization string
		want                      int
	}{
		{token, "any", "/api/v1/nodes", "Bearer s3cret", 200},
		{token, "any", "/", "Basic bWU6czNjcmV0", 200},
		{token, "any", "/", "", 401},
		{token, "any", "/metrics", "Bearer s3cre", 401},
		{token, "any", "/api/v1/nodes", "s3cret", 401},
		{token, "any", "/livez/../api/v1/nodes", "", 401},
		{token, "any", "/livez", "", 200},
		{token, "any", "/readyz", "", 200},
		{Guard{Token: func() string { return "" }}, "any", "/", "Bearer ", 401},
		{hosts, "127.0.0.1:8480", "/", "", 200},
		{hosts, "[::1]:8480", "/", "", 200},
		{hosts, "LOCALHOST", "/", "", 200},
		{hosts, "rollcall.example:443", "/", "", 200},
		{hosts, "localhost.example", "/", "", 403},
		{hosts, "127.0.0.1.example:8480", "/api/v1/nodes", "", 403},
		{hosts, "", "/", "", 403},
		{hosts, "other.example", "/readyz", "", 200},
	} {
		request, reply := httptest.NewRequest(http.MethodGet, test.path, nil), httptest.NewRecorder()
		request.Host = test.host
		request.Header.Set("Authorization", test.authorization)
		test.guard.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(reply, request)
		if reply.Code != test.want || reply.Header().Get("Content-Security-Policy") != contentPolicy {
			t.Errorf("%s%s with %q: got %d, want %d", test.host, test.path, test.authorization, reply.Code, test.want)
		}
	}
}

func TestOnlyLoopbackIsLoopback(t *testing.T) {
	for address, want := range map[string]bool{"127.0.0.2:0": true, "localhost:1": true, ":8480": false, "0.0.0.0:8480": false, "[::]:8480": false} {
		if Loopback(address) != want {
			t.Errorf("%s: want %t", address, want)
		}
	}
}

func TestThePageIsSelfContainedAndParsesNoMarkup(t *testing.T) {
	forbidden := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|document\.write|\beval\(|https?://[^w]|@import`)
	files, err := fs.ReadDir(page, "page")
	must(t, err)
	mux := http.NewServeMux()
	registerPage(mux)
	for _, file := range files {
		reply := httptest.NewRecorder()
		mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/page/"+file.Name(), nil))
		if found := forbidden.FindString(reply.Body.String()); found != "" || reply.Code != http.StatusOK {
			t.Errorf("%s: status %d, holds %q", file.Name(), reply.Code, found)
		}
	}
}
