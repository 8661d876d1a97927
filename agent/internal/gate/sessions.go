package gate

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/session"
	"github.com/warrenmq/warren/broker/admin"
)

const maxLoginBytes = 4 << 10

// AddSessionRoutes adds the routes by which the page logs in and out, and RabbitMQ's whoami.
func (g *Gate) AddSessionRoutes(t Table) {
	t.Add("POST "+control.SessionRoute, Public, maxLoginBytes, Unaudited, g.logIn)
	t.Add("DELETE "+control.SessionRoute, Management, SmallBody, Unaudited, g.logOut).harmless = true
	t.Read("/api/whoami", Management, func(w http.ResponseWriter, r *http.Request) { Answer(w, CallerOf(r.Context()).identity(), nil) })
}

func (c Caller) identity() control.Identity {
	identity := control.Identity{Name: c.User, Tags: c.Tags}
	if token := c.credential.Session; token != nil {
		identity.SessionExpires = token.Expires().UTC().Truncate(time.Second)
	}
	return identity
}

func (g *Gate) logIn(w http.ResponseWriter, r *http.Request) {
	var login control.Login
	if json.NewDecoder(r.Body).Decode(&login) != nil { // whose error could quote the password
		Answer(w, nil, admin.ErrInvalid.Errorf(`the body must be JSON such as {"username": "app", "password": "secret"}`))
		return
	}
	caller := Caller{Source: CallerOf(r.Context()).Source, Via: control.ViaPage}.withPassword(login.Username, login.Password)
	account, _, err := g.authenticate(w, r, caller, func(admin.Account) bool { return false })
	if caller = caller.as(account); err == nil {
		err = caller.mayUse(&Route{Access: Management}, r)
	}
	if err != nil {
		Answer(w, nil, err)
		return
	}
	token := session.Issue(time.Now(), account.User, g.node.SessionKeys())
	caller.credential.Session = &token
	setCookie(w, r, token.Encode(), int(session.Lifetime.Seconds()))
	Answer(w, caller.identity(), nil)
}

func (g *Gate) logOut(w http.ResponseWriter, r *http.Request) {
	if token := CallerOf(r.Context()).credential.Session; token != nil {
		g.node.LogOut(r.Context(), *token)
	}
	setCookie(w, r, "", -1)
	Answer(w, nil, nil)
}

// cookieName differs under TLS, since a browser lets no plain port replace a secure cookie.
func cookieName(r *http.Request) string {
	if r.TLS != nil {
		return "__Secure-warren_session"
	}
	return "warren_session"
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: value, Path: "/", MaxAge: seconds,
		HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteStrictMode,
	})
}
