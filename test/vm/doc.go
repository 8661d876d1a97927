// Package vm tests Warren against real kernel drivers, in emulated machines. Its tests have the build tag "vm".
package vm
