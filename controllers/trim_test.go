package controllers

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestCachedSecretsShareWhatIsEqualAndKeepWhatIsNot(t *testing.T) {
	var cached, stored []*corev1.Secret
	for i := range 40 {
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"session": fmt.Sprint(i / 2)}},
			Data:       map[string][]byte{"ca": fmt.Append(nil, "ca of ", i/2), "token": fmt.Append(nil, "token ", i)},
		}
		cached, stored = append(cached, secret), append(stored, secret.DeepCopy())
		if _, err := trim(secret); err != nil {
			t.Fatal(err)
		}
	}
	if !equality.Semantic.DeepEqual(cached, stored) {
		t.Errorf("the cache has %v; want %v", cached, stored)
	}
	if &cached[38].Data["ca"][0] != &cached[39].Data["ca"][0] {
		t.Error("the Secrets of one session each hold a copy of its CA")
	}
}
