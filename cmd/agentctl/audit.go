package main

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type auditCommand struct {
	Last uint16  `short:"n" default:"100" placeholder:"N" help:"How many of the latest entries, or 0 for all (default: ${default})."`
	User *string `placeholder:"USER" help:"Only this user's."`
}

func (c auditCommand) Run(ctx context.Context, s session) error {
	query := url.Values{"last": {strconv.Itoa(int(c.Last))}}
	if c.User != nil {
		query.Set("user", *c.User)
	}
	var trail control.Audit
	if err := s.get(ctx, at(control.AuditRoute).with(query), &trail); err != nil {
		return err
	}
	s.warnOfMissed(trail.Missed)
	return s.result(trail, s.table(render.Audit(trail.Entries)))
}

func (s session) warnOfMissed(nodes []string) {
	if len(nodes) > 0 && !s.json {
		fmt.Fprintf(s.stderr, "No answer came from %s, which may know of more.\n", render.Escape(strings.Join(nodes, ", ")))
	}
}
