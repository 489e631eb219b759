// Package version names the release that a program was built from.
package version

// Version is set by the linker; see LDFLAGS in the Makefile.
var Version = "dev"
