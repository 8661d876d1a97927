//go:build !linux

package disk

import "errors"

// Only Linux keeps volumes. This lets agentctl, which shares the store's types, be built elsewhere.

func Durable(string) (Dir, error) { return nil, errors.ErrUnsupported }
func Scratch(string) (Dir, error) { return nil, errors.ErrUnsupported }
func ReadOnly(string) Dir         { panic(errors.ErrUnsupported) }
