package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/warrenmq/warren/cmd/internal/render"
)

const maxLineBytes = 4 << 10

// prompter asks on standard error, so that a question is seen even if the output is not.
type prompter struct {
	stdin  io.Reader
	stderr io.Writer
}

func (p prompter) terminal() (fd int, ok bool) {
	file, ok := p.stdin.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

func (p prompter) confirm(ctx context.Context, loss string) error {
	if _, ok := p.terminal(); !ok {
		return fmt.Errorf("this %s, and there is no terminal to ask on; add --yes to go ahead", loss)
	}
	fmt.Fprintf(p.stderr, "This %s. Go ahead? [y/N] ", render.Escape(loss))
	answer, err := unlessInterrupted(ctx, p.readLine)
	if answer = strings.ToLower(strings.TrimSpace(answer)); err == nil && answer != "y" && answer != "yes" {
		err = errors.New("nothing was changed")
	}
	return err
}

// password is the argument if there is one, and else is typed unseen or piped in.
func (p prompter) password(ctx context.Context, argument *string) (password string, err error) {
	if argument != nil {
		return *argument, nil
	}
	if fd, ok := p.terminal(); ok {
		password, err = p.readSecret(ctx, fd, "Password: ")
	} else {
		password, err = unlessInterrupted(ctx, p.readLine)
	}
	if err == nil && password == "" {
		err = usageError{errors.New("no password was given; type it when asked, pipe it in, or add it after the name")}
	}
	return password, err
}

func (p prompter) readSecret(ctx context.Context, fd int, question string) (string, error) {
	before, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, before) }() // an interrupted read leaves the echo off
	fmt.Fprint(p.stderr, question)
	defer fmt.Fprintln(p.stderr)
	return unlessInterrupted(ctx, func() (string, error) {
		typed, err := term.ReadPassword(fd)
		return string(typed), err
	})
}

func (p prompter) readLine() (string, error) {
	lines := bufio.NewScanner(p.stdin)
	lines.Buffer(nil, maxLineBytes)
	if !lines.Scan() && lines.Err() != nil {
		return "", fmt.Errorf("cannot read a line of up to %d bytes from standard input: %w", maxLineBytes, lines.Err())
	}
	return lines.Text(), nil
}

// unlessInterrupted abandons the read at Ctrl-C, after which the program ends.
func unlessInterrupted(ctx context.Context, read func() (string, error)) (string, error) {
	type line struct {
		text string
		err  error
	}
	done := make(chan line, 1)
	go func() {
		text, err := read()
		done <- line{text, err}
	}()
	select {
	case got := <-done:
		return got.text, got.err
	case <-ctx.Done():
		return "", errors.New("interrupted; nothing was changed")
	}
}
