// Package summary turns what a bridge says into status fields. Much of it comes from Pi, so it is
// bounded here: one oversized value would make the API server refuse the whole status.
package summary

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// MaxMessage bounds the message of a condition, and is the most that an Event takes.
const MaxMessage = 1024

const (
	maxDialogs = 16
	maxOptions = 32
	maxJobs    = 16
)

// Clip returns at most limit bytes of text, with an ellipsis where it cut.
func Clip[S ~string](text S, limit int) string {
	valid := strings.ToValidUTF8(string(text), "\uFFFD")
	if len(valid) <= limit {
		return valid
	}
	return strings.ToValidUTF8(valid[:limit-len("…")], "") + "…"
}

// Line is Clip for text that is shown as one line in a terminal.
func Line[S ~string](text S, limit int) string {
	return Clip(strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, string(text))), limit)
}

var reasonPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,127}$`)

// Reason returns a word that a condition accepts as its reason.
func Reason[S ~string](word S) string {
	if !reasonPattern.MatchString(string(word)) {
		return "Unknown"
	}
	return string(word)
}

// Condition builds a condition that the API server accepts.
func Condition(kind string, status metav1.ConditionStatus, reason, message string, generation int64) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: Reason(reason), Message: Line(message, MaxMessage), ObservedGeneration: generation}
}

// ReasonOf returns the reason of the condition of a type, or nothing if there is none.
func ReasonOf(conditions []metav1.Condition, kind string) string {
	if condition := meta.FindStatusCondition(conditions, kind); condition != nil {
		return condition.Reason
	}
	return ""
}

// Time drops what the API server would, so that a stored value equals a new one.
func Time(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t).Rfc3339Copy())
}

// Dialogs converts the first few dialogs.
func Dialogs(dialogs []protocol.Dialog) []v1alpha1.Dialog {
	var result []v1alpha1.Dialog
	for _, dialog := range dialogs[:min(len(dialogs), maxDialogs)] {
		next := v1alpha1.Dialog{
			ID: Line(dialog.ID, 256), Method: Line(dialog.Method, 64),
			Title: Line(dialog.Title, 1024), Message: Line(dialog.Message, 1024), Deadline: Time(dialog.Deadline),
		}
		for _, option := range dialog.Options[:min(len(dialog.Options), maxOptions)] {
			next.Options = append(next.Options, Clip(option, 256))
		}
		result = append(result, next)
	}
	return result
}

// Jobs converts the first few jobs. It leaves out their arguments, which may hold a secret, since more
// people can read a status than a conversation.
func Jobs(jobs []protocol.Job) []v1alpha1.BackgroundJob {
	var result []v1alpha1.BackgroundJob
	for _, job := range jobs[:min(len(jobs), maxJobs)] {
		program, _, _ := strings.Cut(Line(job.Command, 256), " ")
		result = append(result, v1alpha1.BackgroundJob{PID: int64(job.PID), Command: program, StartTime: Time(job.Since)})
	}
	return result
}

// Volume converts a volume's figures to whole mebibytes. It gives nil if the bridge has none.
func Volume(volume protocol.Volume) *v1alpha1.VolumeStatus {
	if volume.CapacityBytes <= 0 {
		return nil
	}
	const mebibyte = 1 << 20
	round := func(bytes int64) resource.Quantity {
		return *resource.NewQuantity((bytes+mebibyte/2)/mebibyte*mebibyte, resource.BinarySI)
	}
	return &v1alpha1.VolumeStatus{Capacity: round(volume.CapacityBytes), Used: round(volume.UsedBytes)}
}

// Usage converts token counts and their cost.
func Usage(usage protocol.Usage) v1alpha1.Usage {
	return v1alpha1.Usage{
		InputTokens: usage.InputTokens, OutputTokens: usage.OutputTokens,
		CacheReadTokens: usage.CacheReadTokens, CacheWriteTokens: usage.CacheWriteTokens,
		TotalTokens: usage.Spend().Tokens, Cost: dollars(usage.CostMicros),
	}
}

// Spend converts what counts against a budget. That is never less than the usage, which is all that a
// bridge from before budgets reports.
func Spend(spend protocol.Spend, usage protocol.Usage) v1alpha1.Spend {
	return v1alpha1.Spend{Tokens: max(spend.Tokens, usage.Spend().Tokens), Cost: dollars(max(spend.CostMicros, usage.CostMicros))}
}

func dollars(micros int64) string {
	if micros <= 0 {
		return ""
	}
	return strconv.FormatFloat(float64(micros)/1e6, 'f', -1, 64)
}
