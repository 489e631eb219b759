package prepare

import (
	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/pi/trust"
)

// checkTrust names what Pi will skip where a terminal would have asked.
func (p *preparation) checkTrust() (trusted bool) {
	decision := trust.FromFlags(p.pi.Args)
	if decision == trust.Undecided {
		decision, _ = trust.Saved(readText, p.agent.root.Name(), p.pi.Dir) // Pi reports a damaged file itself.
	}
	if decision == trust.Undecided {
		p.omit(link.ReasonProjectNotTrusted, "The workspace is not trusted, so Pi skips these", trust.Resources(p.pi.Dir, p.pi.getenv("HOME")),
			"They can run code. To load them, set spec.workspace.trusted; to decline, add --no-approve to spec.pi.args")
	}
	return decision.Trusts()
}
