//go:build !linux

package setup

import "errors"

func install(string, []byte, settings, []byte) ([]string, error) {
	return nil, errors.New("run this command on the node itself")
}
