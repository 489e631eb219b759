package foreign

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// selector matches a pod if all the terms of one of its items do.
type selector [][]term

// term asks that a pod has a label, with one of the values if there are any.
type term struct {
	key     string
	values  []string
	negated bool
}

// No label has these keys.
const (
	keyNamespace = "<namespace>"
	// keyUnknown stands for what the manager can't know of a pod, so its term may hold of any.
	keyUnknown = "<unknown>"
)

var unknown = term{key: keyUnknown}

type match int

const (
	no match = iota
	maybe
	yes
)

func (s selector) matches(namespace string, labels map[string]string) match {
	best := no
	for _, terms := range s {
		all := yes
		for _, t := range terms {
			all = min(all, t.matches(namespace, labels))
		}
		best = max(best, all)
	}
	return best
}

func (t term) matches(namespace string, labels map[string]string) match {
	value, found := labels[t.key]
	switch t.key {
	case keyUnknown:
		return maybe
	case keyNamespace:
		value, found = namespace, true
	}
	holds := found && (len(t.values) == 0 || slices.Contains(t.values, value))
	if holds == t.negated {
		return no
	}
	return yes
}

func (s selector) and(other selector) selector {
	var both selector
	for _, first := range s {
		for _, second := range other {
			both = append(both, slices.Concat(first, second))
		}
	}
	return both
}

// labelTerms converts a Kubernetes selector. key translates each of its keys.
func labelTerms(labels metav1.LabelSelector, key func(string) string) []term {
	var terms []term
	for _, name := range slices.Sorted(maps.Keys(labels.MatchLabels)) {
		terms = append(terms, term{key: key(name), values: []string{labels.MatchLabels[name]}})
	}
	for _, expression := range labels.MatchExpressions {
		negated := expression.Operator == metav1.LabelSelectorOpNotIn || expression.Operator == metav1.LabelSelectorOpDoesNotExist
		terms = append(terms, term{key: key(expression.Key), values: expression.Values, negated: negated})
	}
	return terms
}

// maxAlternatives bounds the product of a Calico policy's three selectors.
const maxAlternatives = 16

var (
	calicoValue      = regexp.MustCompile(`'[\w.-]*'|"[\w.-]*"`)
	calicoHas        = regexp.MustCompile(`^(!?)\s*has\(\s*([\w./-]+)\s*\)$`)
	calicoComparison = regexp.MustCompile(`^([\w./-]+)(?:\s*(==|!=)|\s+(in|not in)\s*\{)((?:\s*(?:` + calicoValue.String() + `)\s*,?)+)\}?$`)
)

// parseCalico reads a selector in Calico's language. One with parentheses or a match on part of a value may select any pod.
func parseCalico(text string, key func(string) string) selector {
	var result selector
	for alternative := range strings.SplitSeq(text, "||") {
		var terms []term
		for part := range strings.SplitSeq(alternative, "&&") {
			part = strings.TrimSpace(part)
			has, comparison := calicoHas.FindStringSubmatch(part), calicoComparison.FindStringSubmatch(part)
			switch {
			case part == "" || part == "all()":
			case has != nil:
				terms = append(terms, term{key: key(has[2]), negated: has[1] == "!"})
			case comparison != nil:
				negated := comparison[2] == "!=" || comparison[3] == "not in"
				terms = append(terms, term{key: key(comparison[1]), values: calicoValues(comparison[4]), negated: negated})
			default:
				return selector{{unknown}}
			}
		}
		result = append(result, terms)
	}
	if len(result) > maxAlternatives {
		return selector{{unknown}}
	}
	return result
}

func calicoValues(list string) []string {
	values := calicoValue.FindAllString(list, -1)
	for i, quoted := range values {
		values[i] = quoted[1 : len(quoted)-1]
	}
	return values
}
