package controllers

// The manager writes only a PiSession's status and finalizer, and deletes one that has expired. Where owner references are
// enforced, as on OpenShift, changing a child's owner takes the right to delete it.
// The same rules serve as a Role. The chart then grants the kinds of policy that have no namespace in a ClusterRole.
//
// +kubebuilder:rbac:groups=pi-operator.dev,resources=pisessions,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=pi-operator.dev,resources=pisessions/status;piturns/status,verbs=update
// +kubebuilder:rbac:groups=pi-operator.dev,resources=pisessions/finalizers,verbs=update
// +kubebuilder:rbac:groups=pi-operator.dev,resources=piturns,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=pi-operator.dev,resources=piturns/status,verbs=patch
// +kubebuilder:rbac:groups=pi-operator.dev,resources=piledgers,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups=pi-operator.dev,resources=pitemplates,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=pods;persistentvolumeclaims;secrets;services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=cilium.io,resources=ciliumnetworkpolicies;ciliumclusterwidenetworkpolicies,verbs=list;watch
// +kubebuilder:rbac:groups=crd.projectcalico.org;projectcalico.org,resources=networkpolicies;globalnetworkpolicies,verbs=list;watch
// +kubebuilder:rbac:groups=policy.networking.k8s.io,resources=baselineadminnetworkpolicies;clusternetworkpolicies,verbs=list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
