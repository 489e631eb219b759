package launcher

import (
	"fmt"
	"os"

	"github.com/pi-operator/pi-operator/internal/bridge/launcher/compilecache"
	"github.com/pi-operator/pi-operator/internal/bridge/launcher/prepare"
)

// restoreCompiled gives Pi the code that it compiled in earlier pods. Without it Pi only starts more slowly.
func (p *process) restoreCompiled(version string) {
	if !p.inPod() {
		return
	}
	compiler := version
	if program, err := os.Stat(p.command[0]); err == nil {
		compiler = fmt.Sprint(version, " ", program.Size(), " ", program.ModTime().UnixNano())
	}
	p.compiled = &compilecache.Cache{Archive: prepare.CompiledArchive(p.preparation), TempDir: os.TempDir(), Compiler: compiler}
	if err := p.compiled.Restore(); err != nil {
		p.log.Warn("Pi compiles its code anew", "error", err)
	}
}

// saveCompiled must follow Pi's exit, which is when Node.js writes its part.
func (h *host) saveCompiled() {
	if h.compiled == nil {
		return
	}
	if err := h.compiled.Save(); err != nil {
		h.log.Warn("The next pod's Pi will compile its code anew", "error", err)
	}
}
