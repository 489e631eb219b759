package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
)

// wrapFlags makes cobra's help fit in 80 columns.
var wrapFlags = strings.NewReplacer(".FlagUsages ", ".FlagUsagesWrapped 80 ", `Use "{{.CommandPath}} [command] --help" for more information about a command.`,
	`Each command has --help. All of kubectl's global flags work too.`)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

func addChoice(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) *choice {
	c := &choice{allowed: allowed}
	cmd.Flags().VarP(c, name, shorthand, usage+": "+strings.Join(allowed, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("must be one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

func addOutput(cmd *cobra.Command) *choice {
	return addChoice(cmd, "output", "o", "Print data in this format", "json", "yaml")
}

// show prints a value in the format asked for, or else its lines.
func (a *app) show(output *choice, value any, lines ...terminal.Text) error {
	if output.value == "" {
		a.screen.Print(lines...)
		return nil
	}
	data, err := json.MarshalIndent(value, "", "    ")
	if err != nil {
		return err
	}
	data = terminal.CleanJSON(data)
	if output.value == "json" {
		a.screen.JSON(append(data, '\n'))
		return nil
	}
	if data, err = yaml.JSONToYAML(data); err != nil {
		return err
	}
	a.screen.Print(terminal.Plain("%s", strings.TrimSuffix(string(data), "\n")))
	return nil
}

// showList is show for a list, which like kubectl's has no heading when it is empty.
func (a *app) showList(output *choice, value any, count int, none string, lines []terminal.Text) error {
	if count == 0 && output.value == "" {
		a.screen.Note(terminal.Plain("%s", none))
		return nil
	}
	return a.show(output, value, lines...)
}

// hint offers a command. It is never wrapped, so that it can be copied.
func hint(label, command string) terminal.Text {
	return terminal.Dim("  %-11s", label+":") + terminal.Accent("%s", command)
}
