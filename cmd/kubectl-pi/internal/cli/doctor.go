package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/doctor"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
)

func (a *app) doctorVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [NAME]",
		Short: "Check the installation, and say how to mend it",
		Long: `Check the CRDs, the versions, your permissions and the manager's, and the
storage class. For the named session, or else the namespace's newest few, also
check the Pi image, the model's credentials, the budget, which keys a tool can
read and where it can connect. This changes nothing and calls no model. The
exit code is 1 if a check fails.`,
		Example: `  kubectl pi doctor
  kubectl pi doctor review`,
		Args: cobra.MaximumNArgs(1),
	}
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cluster, err := a.cluster()
		if err != nil {
			return err
		}
		ctx, cancel := a.withTimeout(cmd.Context())
		defer cancel()
		name := ""
		if len(args) > 0 {
			name = sessionName(args[0])
		}
		var findings []doctor.Finding
		a.screen.Spin("Checking")
		doctor.Examine(ctx, cluster, name, func(finding doctor.Finding) {
			findings = append(findings, finding)
			if output.value == "" && cmd.Context().Err() == nil {
				a.screen.Print(findingLines(finding, a.screen.Columns())...)
			}
		})
		if err := a.show(output, map[string]any{"findings": findings}); err != nil {
			return err
		}
		if slices.ContainsFunc(findings, func(finding doctor.Finding) bool { return finding.Result == doctor.Failed }) {
			return exitError
		}
		return nil
	}
	return cmd
}

func findingLines(finding doctor.Finding, columns int) []terminal.Text {
	sign := map[doctor.Result]terminal.Text{doctor.Passed: terminal.Good("✓"), doctor.Warning: terminal.Warn("!"), doctor.Failed: terminal.Bad("✗")}[finding.Result]
	lead := sign + terminal.Plain(" %-12s", finding.Check)
	lines := []terminal.Text{terminal.Hang(lead, terminal.Plain, finding.Detail, columns)}
	if finding.Remedy != "" {
		lines = append(lines, terminal.Hang(terminal.Spaces(lead.Width())+terminal.Accent("→ "), terminal.Accent, finding.Remedy, columns))
	}
	return lines
}
