// Package test runs real warrend processes and real clients in the lab of
// internal/lab, and checks every confirmed message with agent/ledger.
//
// What several tests share is in the files named *_rig_test.go.
package test
