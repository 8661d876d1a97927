package migrate

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

// login is a user of Warren that lasts for one run. No other is sure to have permissions in the imported vhosts,
// or to keep its password through the import. That it is let in also shows that the AMQP port is the API's cluster's.
type login struct {
	api            API
	user, password string
	admitted       map[string]bool
}

// newLogin deletes the user of any other run of the same job. That clears up after one that was killed, and stops one that
// still runs, with which this one would mix the messages' order.
func newLogin(ctx context.Context, api API, job string) (*login, error) {
	digest := sha256.Sum256([]byte(job))
	prefix := fmt.Sprintf("warren.migrate.%x.", digest[:4])
	var users []named
	if err := api.get(ctx, "/api/users?columns=name", &users); err != nil {
		return nil, err
	}
	for _, user := range users {
		if !strings.HasPrefix(user.Name, prefix) {
			continue
		}
		if err := api(ctx, http.MethodDelete, "/api/users/"+escape(user.Name), nil, nil); err != nil {
			return nil, err
		}
	}
	l := &login{api: api, user: prefix + rand.Text()[:8], password: rand.Text(), admitted: map[string]bool{}}
	return l, api(ctx, http.MethodPut, "/api/users/"+escape(l.user), map[string]string{"password": l.password, "tags": "administrator"}, nil)
}

func (l *login) admit(ctx context.Context, vhost string) error {
	if l.admitted[vhost] {
		return nil
	}
	err := l.api(ctx, http.MethodPut, "/api/permissions/"+escape(vhost)+"/"+escape(l.user), admin.Permission{Write: ".*"}, nil)
	l.admitted[vhost] = err == nil
	return err
}

func (l *login) remove(ctx context.Context) error {
	if err := l.api(ctx, http.MethodDelete, "/api/users/"+escape(l.user), nil, nil); err != nil {
		return fmt.Errorf("cannot delete the user %s, which this run made: %w", l.user, err)
	}
	return nil
}
