// Package page drives the web page in headless Chromium, against real daemons. See docs/page.md.
package page
