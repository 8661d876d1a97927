package engine

import (
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

func encodeArguments(arguments wire.Table) (store.Arguments, *wire.Exception) {
	fields, err := wire.EncodeTable(arguments)
	if err != nil {
		return "", wire.Errorf(wire.InternalError, "encode arguments: %v", err)
	}
	return store.Arguments(fields), nil
}

// decodeArguments undoes encodeArguments.
func decodeArguments(arguments store.Arguments) wire.Table {
	table, err := wire.DecodeTable([]byte(arguments))
	if err != nil {
		panic(err)
	}
	return table
}
