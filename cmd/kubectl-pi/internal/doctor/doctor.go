// Package doctor checks an installation of pi-operator and its sessions. It changes nothing.
package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/internal/kube"
	"github.com/pi-operator/pi-operator/internal/version"
)

// Result is how a check went.
type Result string

// The results. A check that could not be made is a Warning, never Passed.
const (
	Passed  Result = "Passed"
	Warning Result = "Warning"
	Failed  Result = "Failed"
)

// Finding is what one check found.
type Finding struct {
	Check  string `json:"check"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

const (
	// minKubernetes is the first release with native sidecars on by default.
	minKubernetes = "1.29"
	installRemedy = "helm install pi-operator CHART -n pi-operator-system --create-namespace"
)

type exam struct {
	cluster *kube.Cluster
	report  func(Finding)
	// manager is nil if none was found. defaults are those of its settings.
	manager  *appsv1.Deployment
	defaults v1alpha1.PiSessionSpec
}

// Examine reports on the cluster, and on one session or, if name is empty, on the newest few.
func Examine(ctx context.Context, cluster *kube.Cluster, name string, report func(Finding)) {
	e := &exam{cluster: cluster, report: report}
	if !e.kubernetes(ctx) || !e.resources(ctx) {
		return
	}
	e.findManager(ctx)
	e.userAccess(ctx)
	e.managerAccess(ctx)
	sessions := e.sessions(ctx, name)
	class := e.defaults.Storage.StorageClassName
	if name != "" && len(sessions) == 1 && sessions[0].Spec.Storage.StorageClassName != nil {
		class = sessions[0].Spec.Storage.StorageClassName
	}
	e.storage(ctx, class)
	for _, session := range sessions {
		e.session(ctx, &session)
	}
}

func (e *exam) pass(check, format string, args ...any) {
	e.report(Finding{Check: check, Result: Passed, Detail: fmt.Sprintf(format, args...)})
}

func (e *exam) warn(check, remedy, format string, args ...any) {
	e.report(Finding{check, Warning, fmt.Sprintf(format, args...), remedy})
}

func (e *exam) fail(check, remedy, format string, args ...any) {
	e.report(Finding{check, Failed, fmt.Sprintf(format, args...), remedy})
}

func (e *exam) unchecked(check string, err error) {
	remedy := ""
	if apierrors.IsForbidden(err) {
		remedy = "Ask an administrator to run: kubectl pi doctor -n " + e.cluster.Namespace
	}
	e.warn(check, remedy, "Not checked: %v", err)
}

func (e *exam) get(path string) *rest.Request { return e.cluster.REST().Get().AbsPath(path) }

func decode(ctx context.Context, request *rest.Request, into any) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

func (e *exam) kubernetes(ctx context.Context) bool {
	const check = "Kubernetes"
	var info struct{ GitVersion string }
	if err := decode(ctx, e.get("/version"), &info); err != nil {
		e.fail(check, "Check the context and your login: kubectl config current-context", "The API server does not answer: %v", err)
		return false
	}
	if found, err := kubeversion.ParseGeneric(info.GitVersion); err != nil {
		e.unchecked(check, err)
	} else if found.LessThan(kubeversion.MustParseGeneric(minKubernetes)) {
		e.fail(check, "Upgrade the cluster to "+minKubernetes+" or later", "%s has no native sidecars", info.GitVersion)
	} else {
		e.pass(check, "%s", info.GitVersion)
	}
	return true
}

func (e *exam) resources(ctx context.Context) bool {
	const check = "CRDs"
	var list metav1.APIResourceList
	if err := decode(ctx, e.get("/apis/"+v1alpha1.GroupVersion.String()), &list); err != nil && !apierrors.IsNotFound(err) {
		e.unchecked(check, err)
		return true
	}
	missing := slices.DeleteFunc([]string{"pisessions", "piturns"}, func(name string) bool {
		return slices.ContainsFunc(list.APIResources, func(served metav1.APIResource) bool { return served.Name == name })
	})
	if len(missing) > 0 {
		e.fail(check, "Install the chart: "+installRemedy, "%s has no %s", v1alpha1.GroupVersion, strings.Join(missing, " and no "))
		return false
	}
	e.pass(check, "PiSession and PiTurn, %s", v1alpha1.GroupVersion)
	return true
}

func (e *exam) findManager(ctx context.Context) {
	const check = "Manager"
	var list appsv1.DeploymentList
	request := e.get("/apis/apps/v1/deployments").Param("labelSelector", "app.kubernetes.io/name=pi-operator,app.kubernetes.io/component=manager")
	if err := decode(ctx, request, &list); err != nil {
		e.unchecked(check, err)
		return
	}
	i := slices.IndexFunc(list.Items, func(manager appsv1.Deployment) bool { return watches(&manager, e.cluster.Namespace) })
	switch {
	case len(list.Items) == 0:
		e.fail(check, "Install the chart: "+installRemedy, "No Deployment of pi-operator was found")
		return
	case i < 0:
		e.fail(check, "Add it to the chart's watchNamespaces", "No manager watches namespace %q", e.cluster.Namespace)
		return
	}
	e.manager = &list.Items[i]
	where := e.manager.Namespace + "/" + e.manager.Name
	if e.manager.Status.AvailableReplicas == 0 {
		e.fail(check, "See why: kubectl describe deployments,pods -n "+e.manager.Namespace, "%s has no pod that is ready", where)
	} else {
		e.pass(check, "%s is running", where)
	}
	e.versions()
	e.readDefaults(ctx)
}

func watches(manager *appsv1.Deployment, namespace string) bool {
	for _, container := range manager.Spec.Template.Spec.Containers {
		for _, arg := range container.Args {
			if list, limited := strings.CutPrefix(arg, "--namespaces="); limited {
				return slices.Contains(strings.Split(list, ","), namespace)
			}
		}
	}
	return true
}

func (e *exam) versions() {
	const check = "Versions"
	installed := e.manager.Labels["app.kubernetes.io/version"]
	operator, operatorErr := kubeversion.ParseGeneric(installed)
	plugin, pluginErr := kubeversion.ParseGeneric(version.Version)
	switch {
	case operatorErr != nil || pluginErr != nil:
		e.warn(check, "", "Not compared, as one is no release: plugin %q, operator %q", version.Version, installed)
	case operator.Major() != plugin.Major() || operator.Minor() != plugin.Minor():
		e.warn(check, "Install the operator's release of the plugin, or upgrade the chart", "The plugin is %s and the operator %s", version.Version, installed)
	default:
		e.pass(check, "Plugin %s, operator %s", version.Version, installed)
	}
}

func (e *exam) readDefaults(ctx context.Context) {
	for _, volume := range e.manager.Spec.Template.Spec.Volumes {
		if volume.ConfigMap == nil {
			continue
		}
		var configMap struct{ Data map[string]string }
		if err := decode(ctx, e.cluster.REST().Get().Namespace(e.manager.Namespace).Resource("configmaps").Name(volume.ConfigMap.Name), &configMap); err != nil {
			e.unchecked("Settings", err)
			return
		}
		var settings struct{ Session v1alpha1.PiSessionSpec }
		if text, found := configMap.Data["config.yaml"]; found && yaml.Unmarshal([]byte(text), &settings) == nil {
			e.defaults = settings.Session
		}
	}
}

// isDefault also takes the beta annotation, as the API server does.
func isDefault(class *storagev1.StorageClass) bool {
	return class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
		class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
}

// storage checks the named class, or else the cluster's default.
func (e *exam) storage(ctx context.Context, name *string) {
	const check = "Storage"
	var list storagev1.StorageClassList
	if err := decode(ctx, e.get("/apis/storage.k8s.io/v1/storageclasses"), &list); err != nil {
		e.unchecked(check, err)
		return
	}
	var names []string
	for _, class := range list.Items {
		if name != nil && class.Name == *name || name == nil && isDefault(&class) {
			e.pass(check, "Class %s, by %s", class.Name, class.Provisioner)
			return
		}
		names = append(names, class.Name)
	}
	remedy := "Install a volume provisioner, or create PersistentVolumes by hand"
	if len(names) > 0 {
		remedy = "Set the chart's session.storage.storageClassName, or create the session with --storage-class, to one of: " + strings.Join(names, ", ")
	}
	switch {
	case name == nil:
		e.fail(check, remedy, "The cluster has no default storage class")
	case *name == "":
		e.warn(check, "", "No storage class is used, so each session needs a PersistentVolume made by hand")
	default:
		e.fail(check, remedy, "Storage class %q does not exist", *name)
	}
}
