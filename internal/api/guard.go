package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// contentPolicy lets the page load its own files and call its own API, and
// nothing else. Trusted Types make a browser refuse to parse any string as HTML.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Guard decides who may use a listener. /livez and /readyz are always open.
type Guard struct {
	// Token, unless nil, returns what clients must send: as a bearer token, or
	// from a browser as the password of any user. An empty one admits nobody.
	Token func() string
	// CheckHost refuses a request for any host but loopback and Hosts. On a
	// loopback listener that keeps out a web page that points its own name there.
	CheckHost bool
	Hosts     []string
}

// Wrap returns next behind the guard.
func (g Guard) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		switch {
		case r.URL.Path == "/livez" || r.URL.Path == "/readyz":
		case g.CheckHost && !g.knows(r.Host):
			fail(w, r, errorf(http.StatusForbidden, "the host %.100q is not loopback; behind a proxy, name it with --api-allow-host", r.Host))
			return
		case g.Token != nil && !g.admits(r):
			header.Add("WWW-Authenticate", `Bearer realm="rollcall"`)
			header.Add("WWW-Authenticate", `Basic realm="rollcall", charset="UTF-8"`)
			fail(w, r, errorf(http.StatusUnauthorized, "send the API token as a bearer token, or as the password of any user"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g Guard) knows(hostport string) bool {
	host := hostOf(hostport)
	return Loopback(hostport) || slices.ContainsFunc(g.Hosts, func(allowed string) bool { return hostOf(allowed) == host })
}

func (g Guard) admits(r *http.Request) bool {
	_, sent, basic := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); !basic && strings.EqualFold(scheme, "Bearer") {
		sent = strings.TrimSpace(token)
	}
	// Digests are of one length, so the comparison does not give the token's away.
	got, want := sha256.Sum256([]byte(sent)), sha256.Sum256([]byte(g.Token()))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && sent != ""
}

// Loopback reports whether a host, with or without a port, is localhost or a
// loopback address. It looks up no name.
func Loopback(hostport string) bool {
	host := hostOf(hostport)
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

func hostOf(hostport string) string {
	host, _, err := net.SplitHostPort(hostport)
	if err != nil {
		host = strings.Trim(hostport, "[]")
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}
