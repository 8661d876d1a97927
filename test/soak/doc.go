// Package soak puts real clusters through a seeded campaign of faults and operator's changes, and
// checks what their clients were promised.
//
// A campaign is a series of rounds. Each starts its streams of messages, strikes ten times, lets the
// cluster come to rest unaided, and accounts for every message and definition. `make test` runs one
// round, and `make soak` six campaigns and the full load.
package soak
