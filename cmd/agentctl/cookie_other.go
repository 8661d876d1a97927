//go:build !linux

package main

import "errors"

func writeLike(string, []byte, string) error {
	return errors.New("run this command on the node itself")
}
