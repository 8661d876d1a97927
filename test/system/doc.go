// Package system tests the packages on machines that run systemd. Its tests have the build tag "system".
package system
