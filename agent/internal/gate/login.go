package gate

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/session"
	"github.com/warrenmq/warren/broker/admin"
)

// scriptHeader is one that another site's page cannot make a browser send.
const scriptHeader = "X-Requested-With"

var (
	errNoLogin     = refuse(http.StatusUnauthorized, control.NotAuthorised, "this route needs a login")
	errLoginFailed = refuse(http.StatusUnauthorized, control.NotAuthorised, "Login failed: no such user, a wrong password, or a session that has ended")
	errRemoteGuest = refuse(http.StatusUnauthorized, control.NotAuthorised, "User can only log in via localhost: add another user than guest")
	errStale       = errors.New("nothing was done: with no active and too few nodes in touch, this node cannot tell whether the login still holds; " +
		"run agentctl on a node, without --url")
)

func isLoginError(err error) bool {
	return errors.Is(err, errNoLogin) || errors.Is(err, errLoginFailed) || errors.Is(err, errRemoteGuest)
}

// credential has either a password or a session.
type credential struct {
	User     string
	Password []byte
	Session  *session.Token
}

func fromScript(r *http.Request) bool { return r.Header.Get(scriptHeader) != "" }

// claimOf returns who the client says that it is, with no rights yet. The page goes by
// its session alone, even if the browser adds a password that it was once given.
func claimOf(r *http.Request) (caller Caller, found bool) {
	caller = Caller{Source: addressOf(r.RemoteAddr).String(), Via: control.ViaHTTP}
	user, password, hasPassword := r.BasicAuth()
	if cookie, err := r.Cookie(cookieName(r)); err == nil && (fromScript(r) || !hasPassword) {
		token, ok := session.Decode(cookie.Value)
		caller.User, caller.Via, caller.credential = token.User, control.ViaPage, credential{User: token.User, Session: &token}
		return caller, ok
	}
	if strings.HasPrefix(r.UserAgent(), control.UserAgent) {
		caller.Via = control.ViaCommandLine
	}
	return caller.withPassword(user, password), hasPassword
}

func (c Caller) withPassword(user, password string) Caller {
	c.User, c.credential = user, credential{User: user, Password: []byte(password)}
	return c
}

func (g *Gate) proves(c credential, account admin.Account) bool {
	if c.Session == nil {
		return account.Matches(string(c.Password))
	}
	return time.Now().Before(c.Session.Expires()) && !g.node.LoggedOut(*c.Session) && c.Session.Proves(account.User, g.node.SessionKeys())
}

// authorise returns the caller with their rights, if they may use the route.
func (g *Gate) authorise(w http.ResponseWriter, r *http.Request, route *Route, caller Caller) (Caller, error) {
	// The active judges for itself. Elsewhere a stale copy may let someone look, and no more.
	needsCurrent := !route.onActive && !route.harmless && (!reads(r) || route.Access == Administrator)
	account, current, err := g.authenticate(w, r, caller, func(own admin.Account) bool {
		return !needsCurrent && caller.as(own).mayUse(route, r) == nil
	})
	if err != nil {
		return caller, err
	}
	caller = caller.as(account)
	if err = caller.mayUse(route, r); err == nil && needsCurrent && !current {
		err = errStale
	}
	if err != nil && route.audit.action != "" {
		g.node.Refused(describe(r, route, caller, nil))
	}
	return caller, err
}

// authenticate asks other nodes only if the own copy refuses, or does not suffice.
func (g *Gate) authenticate(w http.ResponseWriter, r *http.Request, caller Caller, suffices func(admin.Account) bool) (account admin.Account, current bool, err error) {
	claim, succeeded := caller.credential, func() {}
	refused := func(why error) (admin.Account, bool, error) {
		if claim.Session == nil { // a session that has ended is nobody's guess
			g.node.Refused(control.AuditEntry{User: claim.User, Source: caller.Source, Via: caller.Via, Action: control.ActionLogin})
		}
		return admin.Account{}, false, why
	}
	if claim.User == "guest" && !fromLoopback(r) {
		return refused(errRemoteGuest)
	}
	if claim.Session == nil {
		var wait time.Duration
		if succeeded, wait = g.guesses.Admit(time.Now(), addressOf(r.RemoteAddr), claim.User, string(claim.Password)); wait > 0 {
			seconds := int(wait/time.Second) + 1
			w.Header().Set("Retry-After", fmt.Sprint(seconds))
			return refused(refuse(http.StatusTooManyRequests, control.TooManyLogins, "too many logins from %s have failed: try again in %d s", caller.Source, seconds))
		}
	}

	account, held := g.node.Account(claim.User)
	proved := g.proves(claim, account)
	switch {
	case proved && suffices(account):
	case proved || g.inquiries.Allow():
		if account, current, err = g.node.Inquire(r.Context(), claim.User); err != nil {
			return account, false, err
		}
		proved = g.proves(claim, account)
	case !held:
		return account, false, errors.New("this node has no copy of the users, and too many logins to ask others about; try another node")
	}
	if !proved {
		return refused(errLoginFailed)
	}
	succeeded()
	return account, current, nil
}

// fromLoopback does not count a proxy there, nor a page whose own name has been made to lead there.
func fromLoopback(r *http.Request) bool {
	if !addressOf(r.RemoteAddr).IsLoopback() || r.Header.Get("Forwarded")+r.Header.Get("X-Forwarded-For") != "" {
		return false
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	own, _ := os.Hostname()
	_, notAddress := netip.ParseAddr(host)
	return notAddress == nil || strings.EqualFold(host, "localhost") || strings.EqualFold(host, own)
}
