package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SessionReference names a PiSession in the same namespace.
type SessionReference struct {
	// Name of the PiSession.
	// +kubebuilder:validation:MaxLength=54
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	// +required
	Name string `json:"name"`
}

// Dialog is a question from an extension that waits for an answer.
type Dialog struct {
	// ID is what an answer gives as its dialogID.
	// +kubebuilder:validation:MaxLength=256
	// +required
	ID string `json:"id"`

	// Method is the kind of question: confirm, select, input or editor.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Method string `json:"method,omitempty"`

	// Title is the question.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Title string `json:"title,omitempty"`

	// Message is the detail of a confirm dialog.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`

	// Options are the choices of a select dialog.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=256
	// +listType=atomic
	// +optional
	Options []string `json:"options,omitempty"`

	// Deadline is when the extension stops waiting, if it set a timeout.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`
}

// Usage is what the model's provider reported.
type Usage struct {
	// InputTokens were sent to the model and not found in its cache.
	// +optional
	InputTokens int64 `json:"inputTokens,omitempty"`

	// OutputTokens were written by the model.
	// +optional
	OutputTokens int64 `json:"outputTokens,omitempty"`

	// CacheReadTokens were read from the provider's cache.
	// +optional
	CacheReadTokens int64 `json:"cacheReadTokens,omitempty"`

	// CacheWriteTokens were written to the provider's cache.
	// +optional
	CacheWriteTokens int64 `json:"cacheWriteTokens,omitempty"`

	// TotalTokens is the sum of the four counts.
	// +optional
	TotalTokens int64 `json:"totalTokens,omitempty"`

	// Cost is Pi's estimate in US dollars, as a decimal number.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Cost string `json:"cost,omitempty"`
}
