package session_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// table holds cases by name. Each gives what its when leads to, in a session that has been through its given.
type table map[string]struct {
	given, when []step
	want        string
}

func (cases table) run(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			r := newRig()
			r.run(c.given...)
			if got := r.run(c.when...); got != c.want || r.tx.Err != nil {
				t.Errorf("got  %s (failure: %v)\nwant %s", got, r.tx.Err, c.want)
			}
		})
	}
}

func steps(all ...step) []step { return all }

// inTurn returns the steps up to a running turn, and then more.
func inTurn(more ...step) []step { return slices.Concat(steps(prompt("first"), runStarts), more) }

var (
	runStarts   = piResponds(rpc.Prompt, `"success":true,"data":{"disposition":"started"}`)
	runSettles  = piWrites(`{"type":"agent_settled"}`)
	piAsks      = piWrites(`{"type":"extension_ui_request","id":"d","method":"confirm","timeout":60000}`)
	confirm     = send("answer", `{"type":"extension_ui_response","id":"d","confirmed":true}`)
	volumeFills = change(func(r *rig) { r.world.full = true })
	linkBreaks  = change(func(r *rig) { r.launcher.ConnectedAt, r.launcher.CanStart = time.Time{}, false })
	podStops    = change(func(r *rig) { r.launcher.ShuttingDown = true })
	closeIt     = configure(protocol.Settings{State: protocol.LifecycleClosed})
	piDies      = piExits(math.MaxUint64)
)

const stopSent = "send clear_queue, send abort"

func TestHowATurnEnds(t *testing.T) {
	noSpace := piReplies(`"stopReason":"error","errorMessage":"ENOSPC"`)
	table{
		"with a reply":                   {inTurn(), steps(piReplies(`"stopReason":"stop"`)), "turn Succeeded Completed"},
		"with no reply":                  {inTurn(), steps(runSettles), "turn Failed NoReply"},
		"at the model's limit":           {inTurn(), steps(piReplies(`"stopReason":"length"`)), "turn Failed OutputLimit"},
		"with an error that names space": {inTurn(), steps(noSpace), "turn Failed ModelError"},
		"with that on a full volume":     {inTurn(volumeFills), steps(noSpace), "turn Failed VolumeFull"},
		"with a reply after an abort":    {inTurn(abort), steps(piReplies(`"stopReason":"stop"`)), "turn Aborted Aborted"},
		"with Pi, before the restart":    {inTurn(), steps(piDies), "pi_exited, turn Failed PiExited, pi_started"},
		"only once":                      {inTurn(piDies, piStarts), steps(runSettles), ""},
		"when the next one starts":       {inTurn(prompt("next")), steps(runStarts), "turn Failed NoReply, turn_started"},
	}.run(t)
}

func TestWhatBecomesOfACommand(t *testing.T) {
	queued := steps(send("later", `{"type":"follow_up","message":"text"}`), piWrites(`{"type":"queue_update","followUp":["text"]}`),
		piResponds("follow_up", `"success":true,"data":{"disposition":"queued"}`))
	table{
		"it goes to Pi":                 {nil, steps(prompt("a")), "send prompt"},
		"its key is used again":         {steps(prompt("a")), steps(prompt("a")), "duplicate pending"},
		"its key has another payload":   {steps(prompt("a")), steps(send("a", `{"type":"abort"}`)), "refused key_reused"},
		"it is no object":               {nil, steps(send("a", `[]`)), "refused bad_request"},
		"there is no room":              {steps(volumeFills), steps(prompt("a")), "refused journal_full"},
		"the session is closed":         {steps(closeIt, piDies), steps(prompt("a")), "refused closed"},
		"it waits for Pi's start":       {steps(piDies, prompt("a")), steps(piStarts), "pi_ready, send prompt"},
		"it waits behind a stop":        {inTurn(abort), steps(prompt("a")), ""},
		"an abort drops it as it waits": {steps(linkBreaks, prompt("a")), steps(abort), "a dropped"},
		"Pi dies and may have read it":  {steps(prompt("a")), steps(piDies), "pi_exited, a unknown, pi_started"},
		"Pi dies and has not read it":   {steps(prompt("a")), steps(piExits(1)), "pi_exited, a not_delivered, pi_started"},
		"Pi takes it from the queue":    {inTurn(queued...), steps(piWrites(`{"type":"queue_update"}`)), "later delivered"},
	}.run(t)
}

func TestWhenWorkIsStopped(t *testing.T) {
	timeout := configure(protocol.Settings{TurnTimeoutMillis: 60_000})
	budget := configure(protocol.Settings{Budget: protocol.Budget{Total: protocol.Limit{Tokens: 10}}})
	spend := piWrites(`{"type":"message_end","message":{"role":"assistant","usage":{"input":10}}}`)
	callStarts := piWrites(`{"type":"turn_start"}`)
	outputPauses := change(func(r *rig) { r.launcher.OutputPaused = true })
	writerLeaves := steps(attach(protocol.Hello{Instance: "a", UnattendedTimeoutMillis: 60_000}), change(func(r *rig) { r.DetachWriter() }))
	table{
		"at an abort":                       {inTurn(), steps(abort), "stop Aborted, " + stopSent},
		"not with nothing to abort":         {nil, steps(abort), "refused turn_not_active"},
		"by force if Pi does not obey":      {inTurn(abort), steps(wait(stopGrace)), "ending Pi"},
		"not by force before that":          {inTurn(abort), steps(wait(stopGrace - 1)), ""},
		"not by force while Pi is unheard":  {inTurn(abort, outputPauses), steps(wait(time.Hour)), ""},
		"at an abort while Pi is unheard":   {inTurn(outputPauses), steps(abort), "stop Aborted, " + stopSent},
		"at the timeout":                    {append(steps(timeout), inTurn()...), steps(wait(time.Minute)), "stop TimedOut, " + stopSent},
		"not at a timeout with no launcher": {append(steps(timeout), inTurn(linkBreaks)...), steps(wait(time.Hour)), ""},
		"when the model is silent":          {inTurn(callStarts), steps(wait(10 * time.Minute)), "stop ModelSilent, " + stopSent},
		"not when a tool is silent":         {inTurn(), steps(wait(time.Hour)), ""},
		"when the writer stays away":        {inTurn(writerLeaves...), steps(wait(time.Minute)), "stop Unattended, " + stopSent},
		"when the budget is spent":          {inTurn(budget), steps(spend), "stop BudgetExceeded, " + stopSent},
		"at a close":                        {inTurn(), steps(closeIt), "lifecycle_changed, stop Closed, " + stopSent},
		"not as a shutdown begins":          {inTurn(), steps(podStops, wait(grace-1)), "shutting_down"},
		"at the end of a shutdown's grace":  {inTurn(podStops), steps(wait(grace)), "stop Shutdown, " + stopSent},
	}.run(t)
}

func TestHowADialogEnds(t *testing.T) {
	table{
		"with an answer":        {inTurn(piAsks), steps(confirm), "dialog Answered, send extension_ui_response, send get_state"},
		"not with a wrong kind": {inTurn(piAsks), steps(send("a", `{"type":"extension_ui_response","id":"d","value":"x"}`)), "refused bad_answer"},
		"at its timeout":        {inTurn(piAsks), steps(wait(time.Minute), confirm), "dialog Expired, refused dialog_closed"},
		"with its turn":         {inTurn(piAsks), steps(runSettles), "turn Failed NoReply, dialog Cancelled, send extension_ui_response, send get_state"},
		"with Pi":               {steps(piAsks), steps(piDies), "pi_exited, dialog PiExited, pi_started"},
	}.run(t)
}

func TestWhatBecomesOfASubmission(t *testing.T) {
	table{
		"it starts a turn":     {nil, steps(submit, runStarts), "send prompt, turn_started"},
		"the session is busy":  {inTurn(), steps(submit), "refused busy"},
		"a writer is attached": {steps(attach(protocol.Hello{Instance: "a"})), steps(submit), "refused writer_attached"},
		"Pi rejects it":        {steps(submit), steps(piResponds(rpc.Prompt, `"success":false`)), "submission Failed PromptRejected"},
		"a command handles it": {steps(submit), steps(piResponds(rpc.Prompt, `"success":true`)), "submission Succeeded Handled, send get_state"},
	}.run(t)
}

func TestWhoMayWrite(t *testing.T) {
	a, b := attach(protocol.Hello{Instance: "a"}), attach(protocol.Hello{Instance: "b"})
	fence := func(r *rig) error { return r.Fence(nil, "") }
	table{
		"the same instance again":    {steps(a), steps(a), "generation 1, writer_attached"},
		"a new instance":             {steps(a), steps(b), "generation 2, writer_attached"},
		"not one that was replaced":  {steps(a, b), steps(a), "refused fenced"},
		"not one that was fenced":    {steps(a, fence), steps(a), "refused fenced"},
		"not an old generation":      {steps(a), steps(attach(protocol.Hello{Instance: "b", Generation: 1})), "refused fenced"},
		"one above the spec's floor": {steps(configure(protocol.Settings{GenerationFloor: 7})), steps(a), "generation 8, writer_attached"},
	}.run(t)
}

func TestWhenPiStarts(t *testing.T) {
	newLaunch := func(r *rig) error {
		_, err := r.SetLaunch("digest", func() error { return nil })
		return err
	}
	table{
		"at once after one failure":    {nil, steps(piDies), "pi_exited, pi_started"},
		"not at once after two":        {steps(piDies), steps(piDies), "pi_exited"},
		"after the back-off":           {steps(piDies, piDies), steps(wait(250 * time.Millisecond)), "pi_started"},
		"not for work in a crash loop": {steps(piDies, piDies, wait(time.Second), piDies), steps(prompt("a")), "refused pi_unavailable"},
		"not in a closed session":      {steps(closeIt), steps(piDies), "pi_exited"},
		"anew for a launch":            {nil, steps(newLaunch), "launch_set, ending Pi"},
		"not anew until the turn ends": {inTurn(), steps(newLaunch, runSettles), "launch_set, turn Failed NoReply, ending Pi"},
	}.run(t)
}
