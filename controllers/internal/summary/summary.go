// Package summary turns what a bridge says into status fields. Much of it comes from Pi, so it is
// bounded here: one oversized value would make the API server refuse the whole status.
package summary

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// MaxMessage bounds the message of a condition, and is the most that an Event takes.
const MaxMessage = 1024

const (
	maxDialogs = 16
	maxOptions = 32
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

// Usage converts token counts and their cost.
func Usage(usage protocol.Usage) v1alpha1.Usage {
	result := v1alpha1.Usage{
		InputTokens: usage.InputTokens, OutputTokens: usage.OutputTokens,
		CacheReadTokens: usage.CacheReadTokens, CacheWriteTokens: usage.CacheWriteTokens,
		TotalTokens: usage.InputTokens + usage.OutputTokens + usage.CacheReadTokens + usage.CacheWriteTokens,
	}
	if usage.CostMicros > 0 {
		result.Cost = strconv.FormatFloat(float64(usage.CostMicros)/1e6, 'f', -1, 64)
	}
	return result
}
