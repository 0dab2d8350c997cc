package main

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// tokenGate lets through only requests that have the token, or a cookie that they got with it.
type tokenGate struct {
	token string
	// A browser sends a cookie to every port of a host, so this one is named for
	// the port, and holds a value that dies with the process and not the token.
	session *http.Cookie
	next    http.Handler
}

func newTokenGate(token, port string, next http.Handler) tokenGate {
	session := &http.Cookie{Name: "warren_" + port, Value: rand.Text(), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	return tokenGate{token: token, session: session, next: next}
}

func (g tokenGate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	browsing := r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html")
	if query := r.URL.Query(); sameSecret(query.Get("token"), g.token) {
		http.SetCookie(w, g.session)
		query.Del("token") // so that it is in no address bar, and in no link on the page
		r = r.Clone(r.Context())
		if r.URL.RawQuery = query.Encode(); browsing {
			http.Redirect(w, r, (&url.URL{Path: path.Clean(r.URL.Path), RawQuery: r.URL.RawQuery}).String(), http.StatusSeeOther)
			return
		}
	} else if !g.admits(r) {
		if w.Header().Set("WWW-Authenticate", "Bearer"); browsing {
			w.Header().Set("WWW-Authenticate", `Basic realm="Warren: the token is the password"`)
		}
		http.Error(w, `Open the link that warren printed, or send its token as "Authorization: Bearer TOKEN".`, http.StatusUnauthorized)
		return
	}
	g.next.ServeHTTP(w, r)
}

func (g tokenGate) admits(r *http.Request) bool {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	_, password, _ := r.BasicAuth()
	cookie, err := r.Cookie(g.session.Name)
	return strings.EqualFold(scheme, "Bearer") && sameSecret(bearer, g.token) || sameSecret(password, g.token) ||
		err == nil && sameSecret(cookie.Value, g.session.Value)
}

// sameSecret takes a time that says nothing of the secret, not even its length.
func sameSecret(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
