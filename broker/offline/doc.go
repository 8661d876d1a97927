// Package offline reads backup files and copies of volumes with no broker
// running, and changes no byte of them. It links none of the broker's server.
//
// [Check] verifies a backup, and an [Export] writes out the messages of a backup or a directory.
package offline
