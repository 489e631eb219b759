package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

type field struct {
	name     string
	goType   reflect.Type
	schema   schema
	required bool
}

// fieldsOf takes in the fields of an embedded type, except for apiVersion, kind and metadata.
func fieldsOf(t reflect.Type, s schema) []field {
	var fields []field
	for i := range t.NumField() {
		f := t.Field(i)
		switch {
		case !f.Anonymous:
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			fields = append(fields, field{name, f.Type, s.Properties[name], slices.Contains(s.Required, name)})
		case f.Type.PkgPath() != reflect.TypeFor[metav1.TypeMeta]().PkgPath():
			fields = append(fields, fieldsOf(f.Type, s)...)
		}
	}
	return fields
}

func (f field) rules() []string {
	var rules []string
	if f.required {
		rules = append(rules, "required")
	}
	if f.schema.Default != nil && f.schema.Type != "object" {
		rules = append(rules, "default "+literal(f.schema.Default.Raw))
	}
	rules = append(rules, limits(f.goType, f.schema)...)
	if f.schema.Items != nil {
		for _, limit := range limits(f.goType, *f.schema.Items.Schema) {
			rules = append(rules, "each: "+limit)
		}
	}
	return rules
}

func limits(t reflect.Type, s schema) []string {
	var rules, choices []string
	for _, choice := range s.Enum {
		choices = append(choices, literal(choice.Raw))
	}
	if choices != nil {
		rules = append(rules, "one of "+strings.Join(choices, ", "))
	}
	if s.Minimum != nil {
		rules = append(rules, fmt.Sprintf("at least %.0f", *s.Minimum))
	}
	if s.Maximum != nil {
		rules = append(rules, fmt.Sprintf("at most %.0f", *s.Maximum))
	}
	if s.MaxLength != nil {
		rules = append(rules, fmt.Sprintf("up to %d characters", *s.MaxLength))
	}
	if s.MaxItems != nil {
		rules = append(rules, fmt.Sprintf("up to %d items", *s.MaxItems))
	}
	// An object's own rules stand under its table.
	if s.Type != "object" || !hasSection(element(t)) {
		for _, rule := range s.XValidations {
			rules = append(rules, prose(rule.Message))
		}
	}
	return rules
}

func literal(json []byte) string { return "`" + strings.Trim(string(json), `"`) + "`" }

func typeName(t reflect.Type, s schema) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return typeName(t.Elem(), s)
	case t.Kind() == reflect.Slice:
		return "list of " + typeName(t.Elem(), *s.Items.Schema)
	case t.Kind() == reflect.Map:
		return "map of " + typeName(t.Elem(), *s.AdditionalProperties.Schema)
	case hasSection(t):
		return fmt.Sprintf("[%s](#%s)", t.Name(), strings.ToLower(t.Name()))
	case t.Kind() == reflect.Struct:
		return t.Name()
	}
	return s.Type
}

func element(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t
}

func hasSection(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.PkgPath() == reflect.TypeFor[v1alpha1.PiSession]().PkgPath()
}
