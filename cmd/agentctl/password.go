package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/warrenmq/warren/agent/config"
)

// passwordSource says where the password of a login is looked for, and what to call those places.
type passwordSource struct {
	file, fileFlag string
	variable       string
	question       string
}

// read leaves a pipe on standard input alone, since the command may read that.
func (p passwordSource) read(ctx context.Context, prompt prompter, user string) (string, error) {
	fd, onTerminal := prompt.terminal()
	switch fromEnvironment := os.Getenv(p.variable); {
	case p.file != "":
		text, err := config.ReadText(p.file, maxLineBytes)
		if err != nil {
			return "", fmt.Errorf("cannot read %s %s: %w", p.fileFlag, p.file, err)
		}
		return strings.TrimRight(string(text), "\r\n"), nil
	case fromEnvironment != "":
		return fromEnvironment, nil
	case user == "guest":
		return "guest", nil
	case onTerminal:
		return prompt.readSecret(ctx, fd, p.question)
	}
	return "", usageError{fmt.Errorf("there is no terminal to ask for the password of %q on; set %s, or use %s", user, p.variable, p.fileFlag)}
}
