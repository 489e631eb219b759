package reach

import (
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestWorkAsksForAWakeSoonOnlyIfThePodCouldGoByItself(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"spec: {}":                maxAwakeCheck,
		"spec: {state: Closed}":   minAwakeCheck,
		"spec: {idleTimeout: 1h}": minAwakeCheck,
		"status: {template: {spec: {idleTimeout: 1h}}}": minAwakeCheck,
		"spec: {expiry: {deleteAfter: 1h}}":             minAwakeCheck,
	} {
		session := new(v1alpha1.PiSession)
		bt.Must(t, yaml.UnmarshalStrict([]byte(text), session))
		bt.Equal(t, "the first pause with "+text, firstPause(session), want)
	}
}
