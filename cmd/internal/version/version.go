// Package version says which build of Warren this is.
package version

import "runtime/debug"

// String returns the version that the Go toolchain stamped into the program: a
// tag, or else a pseudo-version that names the commit. A build from outside
// version control is "devel".
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
